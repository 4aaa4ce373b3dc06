"""`acquire calibrate`: correct a whole robot's model from its own logs, or plan a motion to log."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from acquire.bench.flags import Stations, take
from acquire.calibrate.flags import CalibrateFlags
from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.cli.progress import progress
from acquire.errors import AcquireError, BadInput
from acquire.evidence.naming import check_writable
from acquire.evidence.owned import OwnedFolder
from acquire.extras import needing
from acquire.plan.options import flag
from acquire.plan.rack import find_rack

if TYPE_CHECKING:
    from acquire.calibrate.result import Calibration
    from acquire.calibrate.robot import Robot
    from acquire.twin.measurement import Measurement

_FOR_A_PLAN = {"plan", "speed_rad_s", "seconds", "relative"}
_FOR_BOTH = {"cap_nm", "locked", "kp_nm_rad", "kd_nm_s_rad"}


@command(
    CalibrateFlags, paths=("ROBOT LOG...", "Your MJCF or URDF, and then logs taken with its base fixed in the air.")
)
def calibrate(output: Output, *paths: Path, stations: Stations = None, **given: Any) -> None:
    """Correct a whole robot's model from logs of its joints: its links, armatures, frictions, biases and delay."""
    named = set(given)
    flags = take(CalibrateFlags, given)
    if bool(flags.plan) == (len(paths) > 1):
        raise BadInput("Give the robot and then its logs, or else the robot and --plan motion.csv for a motion to log.")
    for name in sorted(named - _FOR_A_PLAN - _FOR_BOTH if flags.plan else named & _FOR_A_PLAN):
        raise BadInput(f"{flag(name)} does nothing {'with' if flags.plan else 'without'} --plan. Leave it out.")
    with needing("analysis"):
        from acquire.calibrate import calibrating
        from acquire.calibrate.result import INDEX, REPORT
        from acquire.calibrate.robot import Robot
        from acquire.report.calibration import calibration_html
        from acquire.review.results import open_results

    robot = Robot.read(paths[0], flags.locked)
    if flags.plan:
        return _plan(output, robot, flags, flags.plan)
    with open_results(flags.out, INDEX) as results, progress(output) as on_progress:
        found, replays = calibrating.calibrate(robot, paths[1:], flags, find_rack(stations), results, on_progress)
        on_progress("Drawing the report", 0.95)
        results.write(REPORT, calibration_html(found, replays))
        results.finish(found.model_dump())
    output.result |= found.model_dump() | {"files": [{"path": flags.out / name} for name in results.files]}
    _show(output, found)
    if results.copy:
        output.say(f"The calibration that was here before is kept in {results.copy}.", "yellow")
    output.say(f"Report: {flags.out / REPORT}", "bold")
    if not found.model:
        raise AcquireError(
            "The correction does not beat the drawing on the held-out logs, so no model was written. Unless the "
            "drawing is right already, check the gains, and that the base was fixed and nothing touched the limbs."
        )
    return output.say(f"Model: {flags.out / found.model}", "bold")


def _plan(output: Output, robot: "Robot", flags: CalibrateFlags, path: Path) -> None:
    import numpy as np

    from acquire.calibrate.excitation import RATE_HZ, drawn_cap_nm, excitation
    from acquire.calibrate.gains import by_joint

    robot.check()
    if path.suffix.lower() != ".csv":
        raise BadInput(f"--plan {path}: the motion is a table, so give a file's name that ends in .csv.")
    check_writable(path.parent)
    given_nm = by_joint("cap_nm", flags.cap_nm, robot.joints)
    caps_nm = np.array(
        [cap_nm or drawn_cap_nm(robot, joint) for joint, cap_nm in zip(robot.joints, given_nm, strict=True)]
    )
    with progress(output) as on_progress:
        on_progress("Checking the motion in the model")
        motion = excitation(robot, flags.seconds, flags.speed_rad_s, caps_nm)
    path.parent.mkdir(parents=True, exist_ok=True)
    with (folder := OwnedFolder(path.parent)).opened():
        folder.check(path.name)
        folder.replace({path.name: motion.as_csv(robot.joints, is_relative=flags.relative)})
    angles_rad = motion.angles_rad
    figures = {"start_rad": angles_rad[0], "least_rad": angles_rad.min(axis=0), "most_rad": angles_rad.max(axis=0)}
    figures |= {"peak_speed_rad_s": motion.peak_speeds_rad_s, "peak_torque_nm": motion.peak_torques_nm}
    joints = [
        {"joint": name} | {key: line[at] for key, line in figures.items()} for at, name in enumerate(robot.joints)
    ]
    output.result |= {
        "seconds": flags.seconds,
        "rate_hz": RATE_HZ,
        "joints": joints,
        "notes": motion.notes,
        "files": [{"path": path}],
    }
    rows = [[joint["joint"], *(f"{joint[key]:.2f}" for key in figures)] for joint in joints]
    output.table(["joint", ">start, rad", ">least", ">most", ">speed, rad/s", ">torque, N·m"], rows)
    for note in motion.notes:
        output.say(note, "yellow")
    output.say("Fix the base with the limbs in the air, and bring them to the start first. Only the model was checked.")
    output.say(f"Motion: {path}, {flags.seconds:g} s at {RATE_HZ} Hz", "bold")


def _show(output: Output, found: "Calibration") -> None:
    from acquire.scorecard.wording import figure

    def cell(term: "Measurement", scale: float = 1.0) -> str:
        words = figure(term.value and round(scale * term.value, 8))
        return words if term.status == "measured" else f"({words})"

    for sentence in found.undetermined:
        output.say(sentence, "dim")
    for note in found.notes:
        output.say(note, "yellow")
    rows = [
        [
            joint.joint,
            *(figure(miss.rms_mrad) for miss in (joint.held_out.drawn, joint.held_out.corrected)),
            *(cell(joint.terms[name]) for name in ("armature", "damping", "friction")),
            cell(joint.terms["bias"], 1e3),
        ]
        for joint in found.joints
    ]
    headings = ["joint", ">drawn", ">corrected", ">armature", ">damping", ">friction", ">bias"]
    output.table(headings, rows, ["red" if joint.odd else "" for joint in found.joints])
    output.say("Errors and biases are in mrad, the rest in SI units. (Refused) figures are best guesses.", "dim")
    errors = figure(found.held_out.drawn.rms_mrad), figure(found.held_out.corrected.rms_mrad)
    output.say(f"The delay is {cell(found.delay, 1e3)} ms.")
    output.say("The held-out RMS error is {} mrad as drawn, and {} as corrected.".format(*errors), "bold")
    for joint in found.joints:
        if joint.odd:
            output.say(f"{joint.joint} stands out. {joint.odd}", "bold red")
