"""Aliases for values that Blender's type stubs cannot describe."""

from typing import Any, Literal, TypeAlias

AddonContext: TypeAlias = Any
"""A `bpy.types.Context`. The stubs mark its members optional, and lack `slerp_bake` properties."""

PropertyValues: TypeAlias = Any
"""An operator, property group or `argparse.Namespace` whose attributes are declared at run time."""

Constraint: TypeAlias = Any
"""A `bpy.types.Constraint` of any subclass, each with its own settings."""

IconName: TypeAlias = Any
"""The name of a built-in icon. The stubs' type for it does not exist at run time."""

FilterResult: TypeAlias = Any
"""The flags and order from `UIList.filter_items`: two lists of int, which the stubs reject."""

OperatorResult: TypeAlias = set[
    Literal["RUNNING_MODAL", "CANCELLED", "FINISHED", "PASS_THROUGH", "INTERFACE"]
]
