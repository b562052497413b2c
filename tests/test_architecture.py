"""Static checks of the layers, the imports and the use of floats. They need no Blender.

Each checker takes sources by dotted module name, relative to the extension's root, and returns
its violations. It runs once on the product, and then on snippets that it must reject.
"""

import ast
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# A layer imports only layers of a lower rank.
CORE_LAYERS = (
    "arithmetic",
    "model",
    "batching",
    "rotation_modes",
    "curves",
    "continuity",
    "sampling",
    "metrics",
    "encoding",
    "pipelines",
    "serialization",
)
ADDON_RANKS = {
    "blender": 0,
    "storage": 1,
    "scene": 2,
    "services": 3,
    "api": 4,
    "cli": 5,
    "ui": 5,
    "registration": 6,
}
LAYER_RANKS = {
    "core": (0, -1),
    **{f"core.{name}": (0, rank) for rank, name in enumerate(CORE_LAYERS)},
    "addon": (1, -1),
    **{f"addon.{name}": (1, rank) for name, rank in ADDON_RANKS.items()},
    "": (2, 0),  # the entry point
}


def split_names(text):
    return frozenset(text.split())


# What any core module may use. These return integers for integer arguments.
INTEGER_NUMPY_NAMES = split_names("""
    add append arange argsort array bincount broadcast_to clip concatenate count_nonzero cumsum diff
    empty flatnonzero full full_like int32 int64 isin lexsort logical_and logical_or maximum
    minimum ndarray nonzero ones ones_like repeat searchsorted setdiff1d sign sort stack tile
    typing uint8 union1d unique where zeros zeros_like
""")
INTEGER_STANDARD_MODULES = split_names("""
    __future__ abc bisect collections dataclasses enum functools hashlib itertools typing
    operator.add operator.or_
""")
INTEGER_DTYPES = split_names("np.int64 np.int32 np.uint8 bool '<i8' '<i4'")

DISPLAY_CONVERSIONS = {
    f"core.model.units.{name}" for name in ("to_bam", "to_degrees", "to_float", "to_frames")
}
FLOAT_BUILTINS = split_names("float complex pow eval exec __import__")
FLOAT_METHODS = split_names("mean std var __truediv__ __rtruediv__ __float__ __pow__")
DTYPE_POSITIONS = {"zeros": 1, "ones": 1, "empty": 1, "astype": 0, "view": 0}  # dtype is required
OPTIONAL_DTYPE_POSITIONS = {
    "array": 1,
    "zeros_like": 1,
    "ones_like": 1,
    "full": 2,
    "full_like": 2,
    "cumsum": 2,
    "arange": 3,
}

# These measure the pose that Blender evaluates, which is floats.
FLOAT_MODULES = ("core.metrics.joint_rotations", "core.metrics.pops")

# Every other construct that a module may use, with the reason that it cannot change a sample.
FLOAT_ALLOWANCES = {
    # Packs integers for the fingerprint.
    "core.arithmetic.constants": {"struct"},
    # Scales by powers of two, which is exact.
    "core.model.float_conversion": {"numpy.float32", "numpy.rint", "dtype np.float32", "/"},
    # Conversions for display, and the modules that report them.
    "core.model.units": {"/"},
    "core.metrics.flip_paths": DISPLAY_CONVERSIONS,
    "core.metrics.tip_paths": DISPLAY_CONVERSIONS,
    "core.serialization.csv_writer": {"csv", "io", *DISPLAY_CONVERSIONS},
    "core.serialization.json_writer": {"json", *DISPLAY_CONVERSIONS},
    # Compares stored keys, to detect an edit.
    "core.model.channel": {"numpy.allclose", "1e-06", "1e-05"},
    # Allocate arrays in Blender's storage format.
    "core.curves.channel_batch": {"numpy.float32", "dtype np.float32"},
    "core.encoding.rotation_channels": {"numpy.float32", "dtype np.float32"},
    # Divide exact fractions.
    "core.continuity.blend_intervals": {"fractions.Fraction", "/"},
    "core.continuity.nla_strips": {"fractions.Fraction", "/"},
}


@pytest.fixture(scope="module")
def product_sources():
    paths = [ROOT / "__init__.py", *ROOT.glob("core/**/*.py"), *ROOT.glob("addon/**/*.py")]
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text("utf-8")
        for path in paths
    }


def is_within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def remove_init_suffix(module):
    return module.removesuffix("__init__").rstrip(".")


def get_layer(module):
    return ".".join(remove_init_suffix(module).split(".")[:2])


def iter_imports(module, source):
    """Yield (absolute dotted name, local name) for the imports at any nesting depth."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = []
            if isinstance(node, ast.ImportFrom):
                prefix = module.split(".")[: -node.level] if node.level else []
                prefix += [node.module] if node.module else []
            for alias in node.names:
                name = ".".join([*prefix, alias.name]).removeprefix("slerp_bake.")
                yield name, alias.asname or alias.name


def build_import_graph(sources):
    """Return the product modules that each module imports."""
    modules = {remove_init_suffix(module): module for module in sources}

    def resolve_module(name):
        while name and name not in modules:
            name = name.rpartition(".")[0]
        return modules[name] if name else None

    return {
        module: {resolve_module(name) for name, _ in iter_imports(module, source)} - {None, module}
        for module, source in sources.items()
    }


def find_layer_violations(sources):
    violations = []
    for module, source in sources.items():
        layer = get_layer(module)
        if layer not in LAYER_RANKS:
            violations.append(f"{module} is in no layer")
            continue
        for name, _ in iter_imports(module, source):
            imported_layer = get_layer(name)
            is_forbidden = LAYER_RANKS.get(imported_layer, (3, 0)) >= LAYER_RANKS[layer]
            if is_within(name, "core", "addon") and imported_layer != layer and is_forbidden:
                violations.append(f"{module} imports {name}")
    return violations


def find_import_cycle(sources):
    """Return the modules of one cycle, or an empty list."""
    try:
        TopologicalSorter(build_import_graph(sources)).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def find_dependency_violations(sources):
    """The core needs only the standard library and NumPy, and its arithmetic not even NumPy."""
    violations = []
    for module, source in sources.items():
        allowed = {"core", *sys.stdlib_module_names}
        if not is_within(module, "core.arithmetic"):
            allowed.add("numpy")
        if is_within(module, "core"):
            violations += (
                f"{module} imports {name}"
                for name, _ in iter_imports(module, source)
                if name.partition(".")[0] not in allowed
            )
    return violations


def find_addon_arithmetic(sources):
    """The add-on neither imports the formulas nor uses Blender's float `FCurve.evaluate`."""
    violations = []
    for module, source in sources.items():
        if is_within(module, "addon"):
            violations += (
                f"{module} imports {name}"
                for name, _ in iter_imports(module, source)
                if is_within(name, "core.arithmetic")
            )
            violations += (
                f"{module}:{node.lineno} uses evaluate"
                for node in ast.walk(ast.parse(source))
                if isinstance(node, ast.Attribute) and node.attr == "evaluate"
            )
    return violations


def get_identifier(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def find_transaction_violations(sources):
    """Any layer may receive a transaction, but only services may open one."""
    violations = []
    for module, source in sources.items():
        if is_within(module, "addon.services", "addon.blender.transaction"):
            continue
        original_names = {
            local: name.rpartition(".")[2] for name, local in iter_imports(module, source)
        }
        for node in ast.walk(ast.parse(source)):
            is_call = isinstance(node, ast.Call)
            name = get_identifier(node.func if is_call else node)
            if original_names.get(name, name) == ("Transaction" if is_call else "open_transaction"):
                violations.append(f"{module}:{node.lineno} opens a transaction")
    return violations


def iter_runtime_nodes(node):
    """Yield `node` and its descendants, except type annotations."""
    yield node
    annotations = (getattr(node, "annotation", None), getattr(node, "returns", None))
    for child in ast.iter_child_nodes(node):
        if child not in annotations:
            yield from iter_runtime_nodes(child)


def iter_dtypes(call):
    """Yield the source of each dtype that `call` can request."""
    name = get_identifier(call.func)
    dtypes = [keyword.value for keyword in call.keywords if keyword.arg == "dtype"]
    if (position := (DTYPE_POSITIONS | OPTIONAL_DTYPE_POSITIONS).get(name)) is not None:
        dtypes += call.args[position : position + 1]
    if not dtypes and name in DTYPE_POSITIONS:
        yield "unspecified"
    for dtype in dtypes:
        branches = (dtype.body, dtype.orelse) if isinstance(dtype, ast.IfExp) else (dtype,)
        yield from map(ast.unparse, branches)


def iter_float_constructs(module, source):
    """Yield a dotted name or a label for each construct that can produce a float."""
    imports = list(iter_imports(module, source))
    nodes = list(iter_runtime_nodes(ast.parse(source)))
    imported_names = {local: name for name, local in imports}
    attributes = {node.value: node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names = [name for name, _ in imports if name != "numpy"]
    for node in nodes:
        match node:
            case ast.Name(id=name) if name in imported_names:
                suffix = f".{attributes[node]}" if node in attributes else ""
                names.append(imported_names[name] + suffix)
            case ast.Name(id=name) if name in FLOAT_BUILTINS:
                yield name
            case ast.Attribute(attr=name) if name in FLOAT_METHODS:
                yield f".{name}"
            case ast.Constant(value=float() | complex()):
                yield repr(node.value)
            case ast.Div():
                yield "/"
            case ast.Pow():  # a negative exponent gives a float
                yield "**"
            case ast.Call():
                yield from (f"dtype {d}" for d in iter_dtypes(node) if d not in INTEGER_DTYPES)
                if get_identifier(node.func) == "bincount" and len(node.args + node.keywords) > 1:
                    yield "bincount with weights"
    integer_names = (
        "core",
        *INTEGER_STANDARD_MODULES,
        *(f"numpy.{n}" for n in INTEGER_NUMPY_NAMES),
    )
    for name in names:
        if name in DISPLAY_CONVERSIONS or not is_within(name, *integer_names):
            yield name


def find_float_violations(sources):
    """Syntax only: arithmetic on a float32 column that was passed in is left to the goldens."""
    return sorted(
        {
            f"{module} uses {construct}"
            for module, source in sources.items()
            if is_within(module, "core") and module not in FLOAT_MODULES
            for construct in iter_float_constructs(module, source)
            if not is_within(construct, *FLOAT_ALLOWANCES.get(module, ()))
        }
    )


@pytest.mark.parametrize(
    "find_violations",
    [
        find_layer_violations,
        find_import_cycle,
        find_dependency_violations,
        find_addon_arithmetic,
        find_transaction_violations,
        find_float_violations,
    ],
)
def test_product_has_no_violations(product_sources, find_violations):
    violations = find_violations(product_sources)
    assert not violations, "\n".join(violations)


def test_every_declared_layer_exists(product_sources):
    assert LAYER_RANKS.keys() <= set(map(get_layer, product_sources))


@pytest.mark.parametrize("module", FLOAT_ALLOWANCES)
def test_float_allowance_is_still_needed(product_sources, module):
    assert list(iter_float_constructs(module, product_sources[module]))


@pytest.mark.parametrize(
    ("module", "source", "imported"),
    [
        ("core.curves.a", "from ..sampling.b import c", "core.sampling.b.c"),
        ("core.curves.__init__", "from .. import sampling", "core.sampling"),
        ("core.model.a", "import slerp_bake.core.curves.b", "core.curves.b"),
        ("core.serialization.a", "from ...addon.blender import b", "addon.blender.b"),
        ("addon.scene.a", "def f():\n from ..services import b", "addon.services.b"),
        ("addon.cli.a", "from ..ui import b", "addon.ui.b"),
        ("addon.ui.a", "from ..cli import b", "addon.cli.b"),
        ("addon.ui.a", "from .. import registration", "addon.registration"),
    ],
)
def test_layer_checker_rejects_upward_and_sibling_imports(module, source, imported):
    assert find_layer_violations({module: source}) == [f"{module} imports {imported}"]


def test_layer_checker_rejects_module_outside_the_layers():
    assert find_layer_violations({"addon.utilities": ""}) == ["addon.utilities is in no layer"]


@pytest.mark.parametrize(
    "source", ["from .a import x", "from . import a", "def f():\n from .a import x"]
)
def test_cycle_checker_finds_indirect_cycle(source):
    sources = {"addon.ui.a": "from . import b", "addon.ui.b": "from .c import y", "addon.ui.c": ""}
    assert find_import_cycle(sources) == []
    assert set(find_import_cycle(sources | {"addon.ui.c": source})) == sources.keys()


@pytest.mark.parametrize(
    ("module", "package"),
    [("core.curves.a", "bpy"), ("core.curves.a", "scipy"), ("core.arithmetic.a", "numpy")],
)
def test_dependency_checker_rejects_third_party_package(module, package):
    sources = {module: f"import typing, {package}"}
    assert find_dependency_violations(sources) == [f"{module} imports {package}"]


@pytest.mark.parametrize(
    "source",
    [
        "from ...core.arithmetic.fixed import ONE",
        "from ...core import arithmetic",
        "fcurve.evaluate(frame)",
    ],
)
def test_arithmetic_checker_rejects_arithmetic_in_the_addon(source):
    assert len(find_addon_arithmetic({"addon.ui.a": source})) == 1


@pytest.mark.parametrize(
    "source",
    [
        "with open_transaction(): pass",
        "transaction.open_transaction()",
        "from ..blender.transaction import open_transaction as begin; begin()",
        "from ..blender.transaction import Transaction; Transaction()",
    ],
)
def test_transaction_checker_rejects_opening_outside_services(source):
    sources = {"addon.storage.a": source, "addon.services.a": source}
    assert find_transaction_violations(sources) == ["addon.storage.a:1 opens a transaction"]


@pytest.mark.parametrize(
    ("statement", "construct"),
    [
        ("np.sqrt(a.astype(np.float64))", "numpy.float64"),
        ("np.sqrt(a)", "numpy.sqrt"),
        ("np.linalg.norm(a)", "numpy.linalg"),
        ("np.float32(a)", "numpy.float32"),
        ("from numpy import hypot", "numpy.hypot"),
        ("import numpy as other; other.sin(a)", "numpy.sin"),
        ("getattr(np, 'sqrt')(a)", "numpy"),
        ("a / b", "/"),
        ("a /= b", "/"),
        ("a ** -1", "**"),
        ("a * 0.5", "0.5"),
        ("a.mean()", ".mean"),
        ("float(x)", "float"),
        ("map(float, a)", "float"),
        ("import math; math.sin(x)", "math.sin"),
        ("from operator import truediv", "operator.truediv"),
        ("a.astype('f8')", "dtype 'f8'"),
        ("a.sum(dtype='d')", "dtype 'd'"),
        ("np.array(a, 'f4')", "dtype 'f4'"),
        ("np.zeros(3)", "dtype unspecified"),
        ("np.bincount(a, b)", "bincount with weights"),
        ("from ..model.units import to_float", "core.model.units.to_float"),
        ("from ..model import units; units.to_frames(a)", "core.model.units.to_frames"),
    ],
)
def test_float_checker_rejects_float_in_the_sampler(product_sources, statement, construct):
    module = "core.sampling.sampler"
    source = f"{product_sources[module]}\ndef mutate(a, b, x):\n    {statement}\n"
    assert f"{module} uses {construct}" in find_float_violations({module: source})


def test_float_allowance_covers_only_its_own_constructs():
    module = "core.model.float_conversion"
    source = "import numpy as np\nnp.rint(np.sqrt(a))"
    assert find_float_violations({module: source}) == [f"{module} uses numpy.sqrt"]
