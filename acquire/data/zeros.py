"""Logs whose angles count from different zeros, as after a power cycle, put into one frame by where gravity pulls."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from acquire.data.log import Log
from acquire.data.signals import even_signals
from acquire.plan.tape import Floats

_SHIFTS_RAD = np.linspace(-math.pi, math.pi, 3141)
_LEAST_MISFIT = 0.5  # Of what the regression leaves unexplained anyhow, what one zero for both must add.
_MOST_LEFT = 0.2  # Of that, what may remain once they are shifted.
_LEAST_SHIFT_RAD = 0.05
_WEIGHT_FACTORS = np.geomspace(0.2, 5.0, 400)
_RIVAL_MARGIN = 0.1  # By which a shift must beat any other explanation.
_PULL_PER_RAD2 = 0.01  # Of two shifts that do as well, the smaller is taken.


def zero_shifts_rad(logs: Mapping[str, Log]) -> dict[str, float]:
    """By `zero_set_by`, what must be added to the angles for them to agree with those of the last training log."""
    groups: dict[str, list[Log]] = {}
    for log in reversed(sorted(logs.values(), key=lambda log: log.role == "train")):  # noqa: C413 - the last first.
        groups.setdefault(log.zero_set_by, []).append(log)
    if len(groups) < 2:
        return {}
    agreed, shifts_rad = None, {}
    for name, group in groups.items():
        if (own := _gravity_products(group)) is None:
            continue
        if agreed is not None and (
            shift_rad := _shift_rad(agreed, own, math.tau * group[0].controller.output_per_rotor)
        ):
            shifts_rad[name], own = shift_rad, _turned(own, np.array([shift_rad]))[0]
        agreed = own if agreed is None else agreed + own
    return shifts_rad


def shifted(log: Log, shift_rad: float) -> Log:
    if not shift_rad:
        return log
    commands = log.commands._replace(position_rad=log.commands.position_rad + shift_rad)
    return dataclasses.replace(
        log, position_rad=log.position_rad + shift_rad, origin_rad=log.origin_rad + shift_rad, commands=commands
    )


def notes_on_zeros(logs: Mapping[str, Log], shifts_rad: Mapping[str, float]) -> Iterator[str]:
    for name, shift_rad in shifts_rad.items():
        first, *others = (label for label, log in logs.items() if log.zero_set_by == name)
        which = f"{first} and {len(others)} more have" if others else f"{first} has"
        yield (
            f"{which} another zero than the last training log, as after a power cycle. "
            f"Going by gravity, {shift_rad:+.3f} rad is added to those angles."
        )


def _gravity_products(logs: Sequence[Log]) -> Floats | None:
    """Of the sine, the cosine, the torque, the angle and one.

    What inertia and friction explain is taken out, and they are divided by what nothing explains.
    """
    gram = np.zeros((8, 8))
    for log in (log for log in logs if log.scored.sum() > 1 and log.commands.kp_nm_rad[log.scored].any()):
        columns, weights = (run := even_signals(log).for_regression()).dynamics(log.carried_nm or 1.0)
        table = np.column_stack([columns, run.smooth(run.torque_nm), run.smooth(run.angle_rad), np.ones(len(weights))])
        gram += (table.T * weights) @ table
    if not (np.isfinite(gram).all() and gram[5, 5]):
        return None
    left: Floats = gram[3:, 3:] - gram[3:, :3] @ np.linalg.pinv(gram[:3, :3], hermitian=True) @ gram[:3, 3:]
    return left / max(float(_unexplained(left[None])[0]), 1e-4 * float(gram[5, 5]))


def _unexplained(products: Floats) -> Floats:
    pulls = products[:, :2, 2:3]
    least: Floats = (
        products[:, 2, 2] - (pulls.mT @ np.linalg.pinv(products[:, :2, :2], 1e-9, hermitian=True) @ pulls)[:, 0, 0]
    )
    return least


def _turned(products: Floats, shifts_rad: Floats) -> Floats:
    turns = np.tile(np.eye(5), (len(shifts_rad), 1, 1))
    turns[:, 3, 4] = shifts_rad
    turns[:, 0, 0] = turns[:, 1, 1] = np.cos(shifts_rad)
    turns[:, 0, 1], turns[:, 1, 0] = np.sin(shifts_rad), -np.sin(shifts_rad)
    turned: Floats = turns @ products @ turns.mT
    return turned


def _otherwise_unexplained(agreed: Floats, own: Floats) -> float:
    """With one zero: if the load's weight has changed, or if it is a spring."""
    weights = np.ones((len(_WEIGHT_FACTORS), 5))
    weights[:, :2] = _WEIGHT_FACTORS[:, None]
    spring = (agreed + own)[np.ix_([3, 4, 2], [3, 4, 2])]
    return float(
        min(_unexplained(agreed + own * weights[:, None] * weights[..., None]).min(), *_unexplained(spring[None]))
    )


def _shift_rad(agreed: Floats, own: Floats, rotor_turn_rad: float) -> float:
    """A whole number of the rotor's turns, where that does about as well as any shift."""
    apart = float(_unexplained(np.array([agreed, own])).sum())

    def misfits(shifts_rad: Floats) -> Floats:
        return np.add(_unexplained(agreed + _turned(own, shifts_rad)) - apart, _PULL_PER_RAD2 * shifts_rad**2)

    best_rad = float(_SHIFTS_RAD[misfits(_SHIFTS_RAD).argmin()])
    whole_rad = rotor_turn_rad * round(best_rad / rotor_turn_rad)
    as_logged, at_best, at_whole = misfits(np.array([0.0, best_rad, whole_rad]))
    if as_logged < _LEAST_MISFIT or at_best > _MOST_LEFT * as_logged or abs(best_rad) < _LEAST_SHIFT_RAD:
        return 0.0
    if _otherwise_unexplained(agreed, own) - apart < at_best + _RIVAL_MARGIN:
        return 0.0
    return whole_rad if at_whole < at_best + _MOST_LEFT**2 * as_logged else best_rad
