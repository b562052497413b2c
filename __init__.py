"""Slerp Bake's entry point and Python API. docs/scripting.md describes the names in `__all__`.

Imports are deferred, so that `core` is usable without Blender and enabling the extension is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .addon.api import (
        ConversionReport,
        Report,
        ReportedFinding,
        SlerpBakeError,
        Verification,
        analyze,
        apply,
        bake,
        convert_rotation_mode,
        export,
        fix_flips,
        long_way,
        repair_range,
        restore,
        verify,
    )

__all__ = [
    "ConversionReport",
    "Report",
    "ReportedFinding",
    "SlerpBakeError",
    "Verification",
    "analyze",
    "apply",
    "bake",
    "convert_rotation_mode",
    "export",
    "fix_flips",
    "long_way",
    "register",
    "repair_range",
    "restore",
    "unregister",
    "verify",
]


def register() -> None:
    """Enable the extension."""
    from .addon import registration

    registration.register()


def unregister() -> None:
    """Disable the extension."""
    from .addon import registration

    registration.unregister()


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".addon.api", __name__), name)
