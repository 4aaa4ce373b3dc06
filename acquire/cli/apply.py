"""`acquire apply`: put twins into the user's own robot."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from annotated_types import Ge, Gt

from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.cli.progress import progress
from acquire.errors import BadInput
from acquire.evidence.files import copy_aside
from acquire.evidence.naming import check_writable
from acquire.evidence.owned import OwnedFolder
from acquire.extras import needing
from acquire.plan.options import one_each, user_path

if TYPE_CHECKING:
    from acquire.export.applying import Applied

_EACH = "One value, or one for each --joint. Default: the station's."
_STAMP = b"<!-- Written by acquire apply. Running that again replaces this file, unless it was edited. -->\n"
_UNHASHED_STAMP = b"<!-- Written by acquire apply. Running that again replaces this file. -->\n"


@command(paths=("ROBOT", "Your model, as MJCF or URDF. It is never changed."))
def apply(
    output: Output,
    *robots: Path,
    joint: Annotated[tuple[Path, ...], "A hinge and its twin, as in knee=scorecard/identified/can31.json. Repeat it."],
    out: Annotated[Path, "The new MJCF file."],
    kp_nm_rad: Annotated[tuple[float, ...], f"The board's stiffness. {_EACH}", Ge(0)] = (),
    kd_nm_s_rad: Annotated[tuple[float, ...], f"The board's damping. {_EACH}", Ge(0)] = (),
    cap_nm: Annotated[tuple[float, ...], f"The board's torque cap. {_EACH}", Gt(0)] = (),
    timestep_s: Annotated[float | None, "The new model's time step. Default: the model's own.", Gt(0)] = None,
) -> None:
    """Write a copy of your robot in which joints have their twins, for plain MuJoCo, and say how well it predicts."""
    if len(robots) > 1:
        raise BadInput(f"Give one robot, not {len(robots)}. Each twin needs a --joint of its own.")
    twins = _twins(joint)
    given = {"kp_nm_rad": kp_nm_rad, "kd_nm_s_rad": kd_nm_s_rad, "cap_nm": cap_nm}
    gains = {name: one_each(name, values, len(twins), "joints") for name, values in given.items()}
    _check_out(out, robots[0])
    with needing("analysis"):
        from acquire.export.applying import applied, choices

    with progress(output) as on_progress:
        result = applied(robots[0], choices(twins, gains), out, timestep_s, on_progress)
    kept = _write(out, _STAMP + result.text.encode())
    output.result |= dataclasses.asdict(result.stepping)
    output.result |= {"joints": result.joints, "notes": result.notes, "files": [{"path": out}], "kept_copy": kept}
    _show(output, result)
    if kept:
        output.say(f"The model that was here before is kept as {kept}.", "yellow")
    output.say(f"Model: {out}", "bold")


def _twins(given: tuple[Path, ...]) -> dict[str, Path]:
    twins: dict[str, Path] = {}
    for text in map(str, given):
        name, _, path = (part.strip() for part in text.partition("="))
        if not (name and path):
            raise BadInput(f"--joint {text}: give a hinge and a file, as in knee=scorecard/identified/can31.json.")
        if name in twins:
            raise BadInput(f"--joint names {name} twice. Give each hinge one twin.")
        twins[name] = user_path(path)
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


def _write(out: Path, content: bytes) -> Path | None:
    """Returns where the former file is kept, if it is."""
    with (folder := OwnedFolder(out.parent)).opened():
        if kept := copy_aside(out) if _is_unhashed(folder, out) else None:
            folder.adopt(out.name)
        folder.replace({out.name: content})
    return kept


def _show(output: Output, result: "Applied") -> None:
    from acquire.scorecard.wording import figure

    keys = "armature_kg_m2", "damping_nm_s_rad", "friction_nm"
    rows = [
        [
            "{}:{}".format(joint["controls"][0], joint["controls"][-1] + 1),
            *(figure(joint[key]) for key in keys),
            *(f"{joint[key]:.3g}" for key in ("delay_steps", "kp_nm_rad", "kd_nm_s_rad", "cap_nm")),
            joint["joint"],
        ]
        for joint in result.joints
    ]
    output.table(["ctrl", ">armature", ">damping", ">friction", ">delay", ">kp", ">kd", ">cap", "joint"], rows)
    output.say("ctrl: position, velocity and feedforward. The delay is in steps, and the rest in SI units.\n", "dim")
    rows = [
        [joint["joint"], figure(joint["error_mrad"]), figure(joint["full_error_mrad"]), ", ".join(joint["left_out"])]
        for joint in result.joints
    ]
    output.table(["joint", ">this model", ">full twin", "terms left out"], rows)
    stepping = f"{result.stepping.timestep_s * 1e3:g} ms with {result.stepping.integrator}"
    output.say(f"The median RMS error on held-out runs, in mrad, at {stepping}.", "dim")
    for note in result.notes:
        output.say(note, "yellow")
