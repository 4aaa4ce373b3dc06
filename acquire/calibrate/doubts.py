"""Logs that cannot be of this model as they stand: by their unit, their sign, their zero or their gains."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from acquire.calibrate.balance import Smoothed
from acquire.calibrate.dynamics import Dynamics
from acquire.calibrate.motion import Motion
from acquire.calibrate.robot import Robot
from acquire.errors import BadInput
from acquire.evidence.same_motion import share_motion
from acquire.plan.tape import Floats

_SHORTEST_S = 1.0
_PAST_A_LIMIT_RAD = 0.15
_MOST_UNLIMITED_RAD = 2.5 * math.pi
_MOST_ROWS, _MOST_PIECES = 2500, 6
_PLAINLY_BETTER = 0.7  # In the sum, over the joints, of the logarithm of what is left unexplained.
_FAR_FROM_ZERO_RAD, _STILL_RAD = 0.3, 0.005
_MOST_GAIN_FACTORS, _MOST_UNEXPLAINED = (1.2, 1.6), 0.05  # For kp and kd; and of the logged torque's squares.
_REVERSE = "Give --reversed {}, or correct the model's axis."


def check_lengths(training: Sequence[Motion], held_out: Sequence[Motion]) -> None:
    for motion in (*training, *held_out):
        if motion.duration_s < _SHORTEST_S:
            raise BadInput(
                f"{motion.name} leaves {max(0.0, motion.duration_s):.2g} s to fit or to judge by. Log 10 s or more."
            )


def check_unseen(training: Sequence[Motion], held_out: Sequence[Motion]) -> None:
    for taught, test in itertools.product(training, held_out):
        joint = int(np.argmax([np.nanstd(log.position_rad) for log in test.logs]))
        logs = (motion.logs[joint] for motion in (taught, test))
        one, other = (
            {"t_s": log.t_s[log.scored] - log.t_s[log.scored][0], "position_rad": log.position_rad[log.scored]}
            for log in logs
        )
        if share_motion(one, other):
            raise BadInput(
                f"{test.name} holds the same recording as {taught.name}, and so is no test. Hold out another."
            )


def check_ranges(robot: Robot, motion: Motion, *, is_unit_given: bool) -> None:
    ends_rad = np.transpose([np.nanquantile(log.position_rad, [0.001, 0.999]) for log in motion.logs])
    most_rad = math.inf if is_unit_given else _MOST_UNLIMITED_RAD
    lows_rad, highs_rad = np.nan_to_num(robot.ranges_rad, neginf=-most_rad, posinf=most_rad)

    def is_within(ends_rad: Floats) -> NDArray[np.bool_]:
        beyond_rad: Floats = np.maximum(lows_rad - ends_rad.min(axis=0), ends_rad.max(axis=0) - highs_rad)
        return beyond_rad < _PAST_A_LIMIT_RAD

    if not len(outside := np.flatnonzero(~is_within(ends_rad))):
        return
    at, names = outside[0], [robot.joints[joint] for joint in outside]
    words = f"{motion.name}: {names[0]} goes from {ends_rad[0, at]:.3g} to {ends_rad[1, at]:.3g} rad"
    words += (
        ", and its range is {:.3g} to {:.3g}".format(*robot.ranges_rad[:, at]) if robot.model.jnt_limited[at] else ""
    )
    if is_within(-ends_rad)[outside].all():
        raise BadInput(f"{words}. Its sign seems to be reversed. {_REVERSE.format(','.join(names))}")
    if is_within(np.radians(ends_rad))[outside].all() and np.abs(ends_rad[:, outside]).max() > math.tau:
        raise BadInput(
            f"{words}. These seem to be degrees: head the columns of {', '.join(names)} with _deg. "
            "If they are radians, give --position-unit rad."
        )
    raise BadInput(f"{words}. Count its angle from the model's zero, or correct the range.")


def _samples(robot: Robot, motions: Sequence[Motion], late_s: float) -> list[Smoothed]:
    pieces = [piece for motion in motions for piece in motion.pieces()]
    return [Smoothed(piece, robot, late_s) for piece in pieces[:: math.ceil(len(pieces) / _MOST_PIECES)]]


def check_signs(robot: Robot, motions: Sequence[Motion]) -> None:
    """By whether the drawn links explain the torques far better with a joint's sign reversed."""
    samples, dynamics, count = _samples(robot, motions, 0.0), Dynamics(robot.fixed()), len(robot.joints)
    every = math.ceil(sum(len(sample.states) for sample in samples) / _MOST_ROWS)
    states, given_nm, ways, weights = (
        np.concatenate([getattr(sample, name) for sample in samples])[::every]
        for name in ("states", "given_nm", "ways", "weights")
    )

    def misfit(signs: Floats) -> float:
        left_nm, total = given_nm - signs * dynamics.needed_nm(states * signs), 0.0
        for joint in range(count):
            own = [
                *states[:, 1:, joint].T,
                ways[:, joint],
                ways[:, joint] * np.abs(given_nm[:, joint]),
                left_nm[:, joint],
            ]
            table = np.transpose(own) * weights[:, joint, None]
            misses_nm = table[:, -1] - table[:, :-1] @ np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
            total += math.log(misses_nm @ misses_nm + 1e-4 * table[:, -1] @ table[:, -1] + 1e-12)
        return total

    signs, least = np.ones(count), misfit(np.ones(count))
    homes = np.sign(states[:, 0].mean(axis=0) * robot.home_rad)
    for _ in range(count):
        trials = signs * (1 - 2 * np.eye(count))
        misfits = np.array(list(map(misfit, trials)))
        # In a plane, reversing either of two joints does as well. Then the home pose says which it was.
        best = np.argmin(misfits - _PLAINLY_BETTER * trials @ homes * (misfits < least - _PLAINLY_BETTER) / 2)
        if misfits[best] > least - _PLAINLY_BETTER:
            break
        signs, least = trials[best], misfits[best]
    if names := [joint for joint, sign in zip(robot.joints, signs, strict=True) if sign < 0]:
        raise BadInput(
            f"The model's links explain the logs far better with the sign of {', '.join(names)} reversed. "
            + _REVERSE.format(",".join(names))
        )


def mirror_notes(robot: Robot, motions: Sequence[Motion]) -> Iterator[str]:
    """A limb that is reversed as a whole moves as its mirror image does, which no torque shows."""
    means_rad = np.mean([[np.nanmean(log.position_rad) for log in motion.logs] for motion in motions], axis=0)
    is_mirrored = (np.abs(robot.home_rad) > _FAR_FROM_ZERO_RAD) & (
        np.abs(means_rad + robot.home_rad) < np.abs(robot.home_rad) / 2
    )
    if names := ",".join(np.array(robot.joints)[is_mirrored]):
        yield f"Some joints stay about the opposite of their home pose. If by their sign, give --reversed {names}."


def still_notes(robot: Robot, motions: Sequence[Motion]) -> Iterator[str]:
    travels_rad = np.max([[np.nanstd(log.position_rad) for log in motion.logs] for motion in motions], axis=0)
    if names := ", ".join(np.array(robot.joints)[travels_rad < _STILL_RAD]):
        yield f"These joints hardly move, and keep about the figures that they start from: {names}."


def check_gains(robot: Robot, motions: Sequence[Motion], late_s: float) -> None:
    """Where a logged torque follows a position loop, it must be the stated one."""
    samples = _samples(robot, motions, late_s)
    for joint, name in enumerate(robot.joints):
        tables = [np.zeros((0, 3))]
        for sample in samples:
            log = sample.logs[joint]
            wanted_rad, wanted_rad_s, feedforward_nm, kp, kd, cap_nm = log.commands
            parts_nm = kp * (wanted_rad - log.position_rad), kd * (wanted_rad_s - log.speed_rad_s)
            is_free = log.scored & (
                np.abs(log.torque_nm) < 0.9 * np.minimum(cap_nm, np.abs(np.nan_to_num(log.torque_nm)).max())
            )
            tables.append(sample.smooth(np.where(is_free, [*parts_nm, log.torque_nm - feedforward_nm], 0.0).T))
        table = np.vstack(tables)
        factors, left_nm2, *_ = np.linalg.lstsq(table[:, :2], table[:, 2])
        if not (len(left_nm2) and left_nm2[0] < _MOST_UNEXPLAINED * table[:, 2] @ table[:, 2]):
            continue
        for option, factor, most, part_nm in zip(
            ("kp-nm-rad", "kd-nm-s-rad"), factors, _MOST_GAIN_FACTORS, table.T, strict=False
        ):
            if not 1 / most < factor < most and (factor - 1) ** 2 * part_nm @ part_nm > 4 * left_nm2[0]:
                raise BadInput(
                    f"The logged torque of {name} follows {factor:.3g} times the --{option} that was given. "
                    "Check that gain and its unit, or remove the torque's column if it is in another scale."
                )
