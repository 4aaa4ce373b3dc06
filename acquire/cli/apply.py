"""`acquire apply`: put twins into the user's own robot."""

import dataclasses
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Ge, Gt

from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.cli.progress import progress
from acquire.errors import BadInput
from acquire.evidence.files import copy_aside
from acquire.evidence.naming import check_writable
from acquire.evidence.owned import OwnedFolder
from acquire.extras import needing
from acquire.plan.options import joints_and_file, one_each, user_path

if TYPE_CHECKING:
    from acquire.export.applying import Applied

_EACH = "One value, or one for each --joint. Default: the model's own, or else the station's."
_FIGURES = {"armature_kg_m2": "armature", "damping_nm_s_rad": "damping", "friction_nm": "friction"}
_FIGURES |= {"delay_steps": "delay", "kp_nm_rad": "kp", "kd_nm_s_rad": "kd", "cap_nm": "cap"}
_STAMP = b"<!-- Written by acquire apply. Running that again replaces this file, unless it was edited. -->\n"
_UNHASHED_STAMP = b"<!-- Written by acquire apply. Running that again replaces this file. -->\n"


@command(paths=("ROBOT", "Your model, as MJCF or URDF. It is never changed."))
def apply(
    output: Output,
    *robots: Path,
    joint: Annotated[
        tuple[Path, ...], "Hinges and their twin, as in '*_knee=scorecard/identified/can31.json'. Repeat it."
    ],
    out: Annotated[Path, "The new MJCF file."],
    for_: Annotated[
        Literal["mujoco", "mjx", "mjlab", "isaaclab"], "All but mujoco keep the model's controls, and get a config."
    ] = "mujoco",
    kp_nm_rad: Annotated[tuple[float, ...], f"The board's stiffness. {_EACH}", Ge(0)] = (),
    kd_nm_s_rad: Annotated[tuple[float, ...], f"The board's damping. {_EACH}", Ge(0)] = (),
    cap_nm: Annotated[tuple[float, ...], f"The board's torque cap. {_EACH}", Gt(0)] = (),
    timestep_s: Annotated[float | None, "The new model's time step. Default: the model's own.", Gt(0)] = None,
    free_base: Annotated[bool, "Free a URDF's base, which is otherwise fixed to the world."] = False,
) -> None:
    """Write a copy of your robot in which joints have their twins, and say how well it predicts."""
    if len(robots) > 1:
        raise BadInput(
            f"Give one robot, not {len(robots)}. Each twin needs a --joint of its own, and a pattern needs quotes."
        )
    twins = _twins(joint)
    given = {"kp_nm_rad": kp_nm_rad, "kd_nm_s_rad": kd_nm_s_rad, "cap_nm": cap_nm}
    gains = {name: one_each(name, values, len(twins), "joints") for name, values in given.items()}
    _check_out(out, robots[0])
    with needing("analysis"):
        from acquire.export.applying import Request, applied
        from acquire.export.choices import Wish

    wishes = [Wish(*twin, {name: gains[name][at] for name in gains}) for at, twin in enumerate(twins.items())]
    with progress(output) as on_progress:
        result = applied(Request(robots[0], wishes, out, for_, timestep_s, free_base), on_progress)
    kept = _write(out, {out.name: _STAMP + result.text.encode()} | result.beside)
    files = [out, *(out.parent / name for name in result.beside)]
    output.result |= dataclasses.asdict(result.stepping) | {"for": for_, "iterations": result.solving.iterations}
    output.result |= {"joints": result.joints, "notes": result.notes, "kept_copy": kept}
    output.result |= {"files": [{"path": file} for file in files], "config": files[1] if files[1:] else None}
    _show(output, result)
    if kept:
        output.say(f"The model that was here before is kept as {kept}.", "yellow")
    output.say(f"Model: {out}", "bold")
    if result.beside:
        output.say(f"Config: {files[1]}, with its twins in {files[2].parent}/", "bold")


def _twins(given: tuple[Path, ...]) -> dict[str, list[Path]]:
    twins: dict[str, list[Path]] = {}
    for pattern, path in (joints_and_file("joint", text) for text in given):
        if pattern in twins:
            raise BadInput(f"--joint names {pattern} twice. For several motors of one part, give A.json,B.json.")
        twins[pattern] = (
            [path] if os.path.lexists(path) else [user_path(part.strip()) for part in str(path).strip(" ,").split(",")]
        )
    return twins


def _check_out(out: Path, robot: Path) -> None:
    """Any file that this command did not write may be the robot's own, or one that it includes."""
    if out.suffix != ".xml" or out.is_dir():
        raise BadInput(f"--out {out}: the new model is MJCF, so give a file's name that ends in .xml.")
    check_writable(out.parent)
    if out.exists() and robot.exists() and out.samefile(robot):
        raise BadInput(f"--out {out} is the robot itself, which is never overwritten. Choose another name.")
    if os.path.lexists(out):
        with (folder := OwnedFolder(out.parent)).opened():
            if not _is_unhashed(folder, out):
                folder.check(out.name)


def _is_unhashed(folder: OwnedFolder, out: Path) -> bool:
    """Whether it is from a release that kept no hash, so that an edit cannot be seen."""
    is_unknown = out.name not in folder.written and out.is_file() and not out.is_symlink()
    return is_unknown and out.read_bytes().startswith(_UNHASHED_STAMP)


def _write(out: Path, contents: dict[str, bytes]) -> Path | None:
    """Returns where the former file is kept, if it is."""
    with (folder := OwnedFolder(out.parent)).opened():
        if kept := copy_aside(out) if _is_unhashed(folder, out) else None:
            folder.adopt(out.name)
        # A config that was written for the former model would be wrong for this one.
        former = (
            name for name in folder.written if name == f"{out.stem}.json" or name.startswith(f"{out.stem}_twins/")
        )
        folder.replace(dict.fromkeys(former) | contents)
    return kept


def _show(output: Output, result: "Applied") -> None:
    from acquire.scorecard.wording import figure

    alike: dict[tuple[str, ...], list[str]] = {}
    for joint in result.joints:
        figures = (
            "none" if math.isinf(size) else f"{size:.3g}"
            for when in ("before", "after")
            for size in map(joint[when].get, _FIGURES)
        )
        errors = (
            *(figure(joint[key]) if joint[key] else "unknown" for key in ("error_mrad", "full_error_mrad")),
            ", ".join(joint["left_out"]),
        )
        controls = f" {joint['controls']}".replace(", ", ",") if joint["controls"] else ""
        alike.setdefault((*figures, *errors), []).append(joint["joint"] + controls)
    count = len(_FIGURES)
    for (*cells, error, full_error, lacking), joints in alike.items():
        output.say("  ".join(joints), "bold")
        output.table(
            ["", *(f">{name}" for name in _FIGURES.values())], [["before", *cells[:count]], ["after", *cells[count:]]]
        )
        output.say(f"Error in mrad: {error}, and {full_error} with the whole twin. Left out: {lacking or 'nothing'}.\n")
    stepping, iterations = result.stepping, result.solving.iterations
    output.say(
        "In brackets is each joint's place in ctrl. The delay is in steps, and the rest in SI units at the joint. "
        f"An error is the median RMS on held-out runs, at {stepping.timestep_s * 1e3:g} ms with {stepping.integrator} "
        f'and iterations="{iterations}".',
        "dim",
    )
    for note in result.notes:
        output.say(note, "yellow")
