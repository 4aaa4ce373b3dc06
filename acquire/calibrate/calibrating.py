"""From a drawing and some logs to a corrected model, judged on logs that it has not seen."""

from collections.abc import Callable, Sequence
from pathlib import Path

import mujoco
import numpy as np

from acquire.backends.model_file import LOADING_ERRORS, check_saved, one_line, saved_text, warnings_heard
from acquire.backends.mounting import check_hinge, stepping_of
from acquire.calibrate import doubts
from acquire.calibrate.fit import fit_robot
from acquire.calibrate.flags import CalibrateFlags
from acquire.calibrate.measuring import Measuring, link_figures, undetermined
from acquire.calibrate.motion import Motion
from acquire.calibrate.odd_joints import odd_joints
from acquire.calibrate.plain import PlainRobot, Replay
from acquire.calibrate.reading import Sources
from acquire.calibrate.result import INDEX, MODEL, REPORT, Calibration, JointResult, LinkResult, Miss, Misses, Source
from acquire.calibrate.robot import Robot
from acquire.calibrate.twins import bench_twins, saved_twin, twin_files
from acquire.calibrate.unknowns import BIAS, Figures, Unknowns
from acquire.errors import BadInput
from acquire.export.on_bench import stiffest_law
from acquire.plan.rack import Rack
from acquire.review.results import Results

_HELD_OUT_SHARE = 0.2
_MOST_MASS_FACTOR = 2.0
_LEAST_TORQUE_NM = 1e-4
_PLAIN = ("armature", "damping", "friction")

Replays = dict[str, list[Replay]]  # By the fields of `Misses`.


def calibrate(
    robot: Robot,
    paths: Sequence[Path],
    flags: CalibrateFlags,
    rack: Rack,
    results: Results,
    on_progress: Callable[[str, float], None],
) -> tuple[Calibration, Replays]:
    """It puts the model and the twins among the `results`, if they beat the drawing."""
    robot.check()
    for name in robot.joints:
        check_hinge(robot.spec, name)
    stepping, twins = stepping_of(robot.whole.opt), bench_twins(flags.twin, robot.joints)
    _check_mass(robot, flags.total_mass_kg)
    _check_out(results, robot, [*paths, *flags.held_out, *(twin.path for twin in twins.values())])
    sources = Sources(robot, flags, rack)
    on_progress("Reading the logs", 0.0)
    training, held_out = _split(sources, paths)
    laws = [stiffest_law(logs) for logs in zip(*(motion.logs for motion in training), strict=True)]
    torques_nm = (
        np.max([[np.nanstd(log.counted_nm) for log in motion.logs] for motion in training], axis=0) + _LEAST_TORQUE_NM
    )
    unknowns = Unknowns(
        robot,
        laws,
        torques_nm,
        {joint: twin.saved for joint, twin in twins.items()},
        is_weighed=bool(flags.total_mass_kg),
    )
    fit = fit_robot(unknowns, training, flags.total_mass_kg, lambda share: on_progress("Fitting", 0.15 + 0.7 * share))
    doubts.check_gains(robot, training, fit.figures.delay_s)
    on_progress("Replaying the held-out logs", 0.85)
    drawn, plain = PlainRobot.as_drawn(robot), PlainRobot.corrected(robot, fit.figures, training)
    replays = _replays(drawn, plain, fit.figures, held_out)
    error, measuring = _misses(replays, slice(None)), Measuring(fit, laws)
    is_offered, terms = error.corrected.rms_mrad < error.drawn.rms_mrad, list(map(measuring.joint, range(len(laws))))
    odd, files = odd_joints(robot, laws, terms), twin_files(robot.joints)
    joints = [
        JointResult(
            joint=name,
            gains=laws[joint],
            terms=terms[joint],
            drawn=dict(zip(_PLAIN, drawn.joints[joint], strict=True)) | {"bias": 0.0},
            written=dict(zip(_PLAIN, plain.joints[joint], strict=True)) | {"bias": fit.figures.joints[joint, BIAS]},
            held_out=_misses(replays, slice(joint, joint + 1)),
            odd=odd.get(name),
            twin=files[joint] if is_offered else None,
        )
        for joint, name in enumerate(robot.joints)
    ]
    links = [
        LinkResult(link=robot.name_of(body), terms=measuring.link(body), drawn=link_figures(link))
        for body, link in unknowns.drawn.items()
    ]
    added_kg = sum(fit.figures.links[body].mass_kg - link.mass_kg for body, link in unknowns.drawn.items())
    found = Calibration(
        robot=str(robot.path),
        model=MODEL if is_offered else None,
        simulated=sources.simulated,
        held_out=error,
        odd_joints=list(odd),
        delay=measuring.delay(),
        mass_kg={"drawn": robot.mass_kg, "corrected": robot.mass_kg + added_kg},
        joints=joints,
        links=links,
        undetermined=list(
            undetermined([*((each.joint, each.terms) for each in joints), *((each.link, each.terms) for each in links)])
        ),
        notes=[
            *sources.notes,
            *doubts.mirror_notes(robot, training),
            *doubts.still_notes(robot, training),
            *([f"{measuring.doubt}. Check the gains and their units."] if measuring.doubt else ()),
            *(plain.notes(laws) if is_offered else ()),
        ],
        logs=[
            Source(name=motion.name, role=role, from_s=motion.from_s, to_s=motion.to_s)
            for role, motions in (("train", training), ("held_out", held_out))
            for motion in motions
        ],
        sha256=sources.hashes,
    )
    results.copies_former |= not is_offered and MODEL in results.former_files
    if is_offered:
        results.write(MODEL, _model_text(plain, results.folder).encode())
        for joint, result in enumerate(joints):
            results.write_json(files[joint], saved_twin(found, result, plain.reduced(joint), stepping).model_dump())
    return found, replays


def _check_mass(robot: Robot, total_mass_kg: float | None) -> None:
    if total_mass_kg and not robot.base:
        raise BadInput(
            f"{robot.path} has no base with a mass, so --total-mass-kg would put all of it into the links. "
            "Leave it out, or give the base a body."
        )
    if total_mass_kg and not 1 / _MOST_MASS_FACTOR < total_mass_kg / robot.mass_kg < _MOST_MASS_FACTOR:
        raise BadInput(
            f"--total-mass-kg is {total_mass_kg:g}, and the drawing weighs {robot.mass_kg:.3g} kg. "
            "Weigh just what the model has, or add the missing parts to it."
        )


def _check_out(results: Results, robot: Robot, inputs: Sequence[Path]) -> None:
    names = [MODEL, REPORT, INDEX, *twin_files(robot.joints)]
    parts = mujoco.mju_getXMLDependencies(str(robot.path)) if robot.path.suffix == ".xml" else []
    taken = {(results.folder / name).resolve() for name in (*names, *results.former_files)}
    for path in (robot.path, *inputs, *map(Path, parts)):
        if path.resolve() in taken:
            raise BadInput(f"{path} is an input, and is never written over. Choose another --out.")
    results.check(names)


def _split(sources: Sources, paths: Sequence[Path]) -> tuple[list[Motion], list[Motion]]:
    training, held_out = (
        [motion for path in dict.fromkeys(own) for motion in sources.read(path)]
        for own in (paths, sources.flags.held_out)
    )
    for motion in (*training, *held_out):
        doubts.check_ranges(sources.robot, motion, is_unit_given=bool(sources.flags.position_unit))
    doubts.check_lengths(training, held_out)
    doubts.check_unseen(training, held_out)
    if not held_out:
        held_out = [motion.part(1 - _HELD_OUT_SHARE, 1.0) for motion in training]
        training = [motion.part(0.0, 1 - _HELD_OUT_SHARE) for motion in training]
        doubts.check_lengths(training, held_out)
    doubts.check_signs(sources.robot, training)
    return training, held_out


def _replays(drawn: PlainRobot, plain: PlainRobot, figures: Figures, held_out: Sequence[Motion]) -> Replays:
    pieces = [piece for motion in held_out for piece in motion.pieces()]
    return {
        "drawn": list(map(drawn.replay, pieces)),
        "corrected": list(map(plain.replay, pieces)),
        "full": [plain.replay(piece, figures) for piece in pieces],
    }


def _misses(replays: Replays, joints: slice) -> Misses:
    misses_mrad = {name: 1e3 * np.vstack([each.misses_rad[:, joints] for each in own]) for name, own in replays.items()}
    return Misses(
        **{
            name: Miss(rms_mrad=np.sqrt(np.nanmean(own**2)), mae_mrad=float(np.nanmean(np.abs(own))))
            for name, own in misses_mrad.items()
        }
    )


def _model_text(plain: PlainRobot, folder: Path) -> str:
    try:
        with warnings_heard():
            model = (spec := plain.written()).compile()
            check_saved(spec, model)
            return saved_text(spec, model, folder)
    except LOADING_ERRORS as error:
        raise BadInput(
            f"{plain.robot.path} cannot be saved with its corrections: {one_line(error)}. Simplify that part of it."
        ) from error
