"""Opens and saves files. Error messages continue a line that names the input file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import addon_utils
import bpy
from bpy.types import ID

from ...core.model.errors import SlerpBakeError
from ..blender.compat import BVH_EXTRA_FRAME_COUNT
from ..services.file_writer import replace_file

# By extension: the add-on, its operator and that one's options.
_GLTF_IMPORTER = "io_scene_gltf2", "import_scene.gltf", {}
_IMPORTERS = {
    ".glb": _GLTF_IMPORTER,
    ".gltf": _GLTF_IMPORTER,
    ".fbx": ("io_scene_fbx", "import_scene.fbx", {}),
    ".bvh": (
        "io_anim_bvh",
        "import_anim.bvh",
        {"update_scene_fps": True, "update_scene_duration": True},
    ),
}


def open_file(path: Path) -> None:
    """Load a .blend file without running its scripts, or import another into an empty scene."""
    suffix = path.suffix.lower()
    if suffix != ".blend" and suffix not in _IMPORTERS:
        raise SlerpBakeError(f"only .blend, {', '.join(_IMPORTERS)} files can be read")
    if not path.is_file():
        raise SlerpBakeError("there is no such file")
    filepath = os.path.realpath(path)  # a linked file's relative paths start from its target
    if suffix != ".blend":
        _import_file(filepath, *_IMPORTERS[suffix])
        return
    with _translate_blender_errors("Blender cannot open it"):
        bpy.ops.wm.open_mainfile(filepath=filepath, use_scripts=False)
    _require_libraries()


def require_safe_output(output_path: Path, *, is_in_place: bool) -> None:
    """Raise SlerpBakeError if saving the open file to `output_path` could lose data."""
    for library in bpy.data.libraries if output_path.exists() else ():
        library_path = Path(bpy.path.abspath(library.filepath))
        if library_path.exists() and library_path.samefile(output_path):
            raise SlerpBakeError(f'it links data from "{output_path}"; name another output')
    file_version: Any = bpy.data.version
    major, minor, _ = file_version
    if is_in_place and (major, minor) > bpy.app.version[:2]:
        raise SlerpBakeError(
            f"it comes from Blender {major}.{minor}, and this older one could lose part of it; "
            "use that version, or write a copy with -o"
        )


def save_blend_file(path: Path) -> None:
    """Save the open file. One that it replaces is kept as .blend1, as Blender does."""
    for data_block in _iter_data_blocks():
        if not data_block.users:  # as the contents of an asset file; Blender would drop them
            data_block.use_extra_user = True
    with replace_file(path) as temporary, _translate_blender_errors(f'cannot write "{path}"'):
        temporary.unlink()  # or Blender would keep it as a backup
        previous_mask = os.umask(0o077)  # private, until it has the target's permissions
        try:
            bpy.ops.wm.save_as_mainfile(filepath=str(temporary), copy=True)
        finally:
            os.umask(previous_mask)
        target, preferences = Path(os.path.realpath(path)), bpy.context.preferences
        if target.exists() and preferences and preferences.filepaths.save_version:
            with replace_file(target.with_name(f"{target.name}1"), target) as backup:
                shutil.copyfile(target, backup)


def resolve_output_path(input_path: Path, output_path: Path | None) -> Path:
    """Return the validated path to save to. `output_path` is None for `--in-place`."""
    require_blend_suffix(output_path or input_path)
    if (
        output_path
        and output_path.exists()
        and input_path.exists()
        and output_path.samefile(input_path)
    ):
        raise SlerpBakeError("the output is the input; pass --in-place to overwrite it")
    return output_path or input_path


def require_blend_suffix(output_path: Path) -> None:
    """Raise SlerpBakeError unless `output_path` ends in .blend."""
    if output_path.suffix.lower() != ".blend":
        raise SlerpBakeError(
            f'only .blend files can be written, and "{output_path}" is not one; name one with -o'
        )


def _import_file(filepath: str, addon: str, operator: str, options: dict[str, bool]) -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    addon_utils.enable(addon, default_set=False)
    category, name = operator.split(".")
    scene: Any = bpy.context.scene
    if is_bvh := name == "bvh":
        scene.frame_end = 1  # the importer extends it to the frame count in the header
    with _translate_blender_errors("Blender cannot import it"):
        result = getattr(getattr(bpy.ops, category), name)(filepath=filepath, **options)
    last_frame = max((action.curve_frame_range[1] for action in bpy.data.actions), default=0)
    is_truncated = is_bvh and not (
        last_frame and last_frame + BVH_EXTRA_FRAME_COUNT >= scene.frame_end
    )
    if result != {"FINISHED"} or not bpy.data.objects or is_truncated:
        raise SlerpBakeError(
            "Blender imports only part of it, or nothing; check that it is complete"
        )
    for action in bpy.data.actions:
        action.use_fake_user |= not action.users  # so that a save keeps every clip


def _require_libraries() -> None:
    """What is missing cannot be checked, and a save would drop the overrides of it."""
    missing = (data_block for data_block in _iter_data_blocks() if data_block.is_missing)
    libraries: dict[Any, None] = dict.fromkeys(item.library or item for item in missing)
    if libraries:
        paths = ", ".join(f'"{library.filepath}"' for library in libraries)
        raise SlerpBakeError(
            f"data that it links from {paths} is missing; restore or relocate that"
        )


def _iter_data_blocks() -> Iterator[ID]:
    for definition in bpy.data.bl_rna.properties:
        if definition.type == "COLLECTION":
            yield from getattr(bpy.data, definition.identifier)


@contextmanager
def _translate_blender_errors(summary: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # An importer's failure is a whole traceback, of which the exception's own line is kept.
        lines = [
            line
            for line in str(error).splitlines()
            if line and not line.startswith((" ", "Location:"))
        ]
        raise SlerpBakeError(f"{summary}. {lines[-1]}") from error
