"""Declares the commands and their options."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ..services.setting_definitions import FITTING_NAMES, SAMPLING_NAMES, SETTING_DEFINITIONS

_NAME_OPTIONS = {"verify": ("object", "action"), "convert": ("object", "bone")}


def build_parser(program_name: str) -> ArgumentParser:
    parser = ArgumentParser(
        program_name,
        description="Find rotation flips in .blend, glTF, FBX and BVH files, and bake even, "
        "reproducible rotations.",
        epilog="Exits with 0 when clean, 1 for flips, pops or a failed verify, 2 for bad input.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(
        name: str, summary: str, *setting_names: str, nargs: int | str = 1
    ) -> ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("files", nargs=nargs, type=Path, metavar="FILE")
        command.add_argument("--json", action="store_true", help="print JSON and nothing else")
        for kind in _NAME_OPTIONS.get(name, ("object", "action", "bone")):
            command.add_argument(
                f"--{kind}", action="append", metavar="NAME", help=f"only this {kind}; may repeat"
            )
        _add_setting_options(command, setting_names)
        return command

    reading = ("keep_spins", "frames")
    sampling = (*reading, *SAMPLING_NAMES)
    add_command(
        "check",
        "List flips, wraps, spins and jumps in what plays",
        *reading,
        "evaluated_pose",
        nargs="+",
    )
    fix = add_command("fix", "Fix flips in the keys themselves", *reading)
    bake = add_command("bake", "Bake rotations, and store their sources", *sampling, *FITTING_NAMES)
    bake.add_argument("--apply", action="store_true", help="drop the sources afterwards")
    edits = bake.add_mutually_exclusive_group()
    edits.add_argument("--keep-edits", action="store_true", help="make edits on a bake source keys")
    edits.add_argument("--discard-edits", action="store_true", help="replace edited baked keys")
    convert = add_command(
        "convert", "Change the rotation mode in every action", "rotation_mode", "tolerance_degrees"
    )
    repair = add_command("repair", "Replace the keys between two frames with slerp")
    repair.add_argument(
        "--frames", dest="frame_range", nargs=2, type=int, metavar=("START", "END"), required=True
    )
    long_way = add_command("long-way", "Set the direction between two keys", "extra_turns")
    long_way.add_argument("--frame", type=float, required=True, help="any frame between the keys")
    long_way.add_argument("--short", action="store_true", help="take the short way instead")
    for command in (fix, bake, convert, repair, long_way):
        output = command.add_mutually_exclusive_group(required=True)
        output.add_argument("-o", "--output", type=Path, metavar="OUT", help="the .blend to write")
        output.add_argument("--in-place", action="store_true", help="overwrite the input")
    add_command("verify", "Check that each bake is, bit for bit, what its source gives", nargs="+")
    export = add_command("export", "Write the integer samples as .json or .csv", *sampling)
    export.add_argument("-o", "--output", type=Path, metavar="OUT", required=True)
    demo = commands.add_parser("demo", help="Make a small rig with a flip, bake it and save it")
    demo.add_argument(
        "-o", "--output", dest="files", nargs=1, type=Path, metavar="OUT",
        default=[Path("slerp_bake_demo.blend")],
    )  # fmt: skip
    demo.set_defaults(json=False)
    return parser


def _add_setting_options(command: ArgumentParser, names: Sequence[str]) -> None:
    for name in names:
        if name == "frames":
            summary = "only this range of each action's frames"
            command.add_argument(
                "--frames",
                dest="frame_range",
                nargs=2,
                type=int,
                metavar=("START", "END"),
                help=summary,
            )
            continue
        property_type, definition = SETTING_DEFINITIONS[name]
        flag = f"--{name.replace('_', '-')}"
        add_option = partial(command.add_argument, flag, help=definition["description"])
        if "items" in definition:
            choices = [item[0] for item in definition["items"]]
            add_option(
                type=str.upper,
                choices=choices,
                default=choices[0],
                required=name == "rotation_mode",
            )
        elif "min" in definition:
            add_option(
                type=partial(
                    _parse_number,
                    int if property_type == "IntProperty" else float,
                    definition["min"],
                    definition["max"],
                ),
                default=definition["default"],
            )
        else:
            add_option(action=BooleanOptionalAction, default=definition.get("default", False))


def _parse_number(
    parse: Callable[[str], float], minimum: float, maximum: float, text: str
) -> float:
    try:
        number = parse(text)
    except ValueError:
        raise ArgumentTypeError(f"invalid number: {text!r}") from None
    if not minimum <= number <= maximum:
        raise ArgumentTypeError(f"must be from {minimum} to {maximum}")
    return number
