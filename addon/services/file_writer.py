"""Replaces a file in one step, keeping its permissions and any symbolic link to it."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...core.model.errors import SlerpBakeError


@contextmanager
def replace_file(path: Path, template: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path to write, which then takes the place of `path`.

    It gets the permissions of `template`, by default the replaced file. It lies directly beside
    the target: from a temporary directory, it would bring a private access list along on Windows.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{secrets.token_hex(8)}.tmp{target.suffix}")
    try:
        if target.exists() and not _is_writable(target):
            raise SlerpBakeError(f'Cannot write "{path}": it is read-only, or not a regular file')
        template = template or (target if target.exists() else None)
        temporary.touch(0o600 if template else 0o666, exist_ok=False)
        mode = temporary.stat().st_mode
        yield temporary
        if template:
            _copy_permissions(template, temporary)
        else:
            temporary.chmod(mode)  # a writer may have replaced the temporary file
        temporary.replace(target)
    except OSError as error:
        raise SlerpBakeError(f'Cannot write "{path}": {error.strerror}') from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _is_writable(path: Path) -> bool:
    has_write_bit = path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    return path.is_file() and bool(has_write_bit) and os.access(path, os.W_OK)


def _copy_permissions(source: Path, target: Path) -> None:
    """Copy the mode and extended attributes, and the group and owner where the system allows."""
    status = source.stat()
    for owner_id in (-1, status.st_uid) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(target, owner_id, status.st_gid)
    shutil.copystat(source, target)
    os.utime(target)
