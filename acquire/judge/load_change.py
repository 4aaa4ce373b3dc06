"""Whether the load changed while the logs were taken, as when a weight slides along its arm. No twin can learn that.

Each few seconds give the share by which the motor's torque exceeds the twin's, of the load's pull and of its inertia.
A change is a step in one of those shares that accounts for most of how it varies.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from acquire.backends.replay import bench_load_nm, first_joint, replay
from acquire.data.log import Log
from acquire.data.signals import even_signals
from acquire.model.actuator import Actuator
from acquire.plan.tape import Floats
from acquire.twin.measurement import Objection

_BLOCK_S = 2.0
_LEAST_CHANGES = {"pull": 0.08, "inertia": 0.15}
_LEAST_SHARE_OF_FRICTION = 0.5  # A weaker torque is lost in friction's wander.
_MOST_UNFORESEEN = 0.4  # Of the acceleration. In a steady sweep it is noise and jitter, which show no inertia.
_FEWEST_BLOCKS = 6  # On either side. Over fewer, a wander of friction can pass for a step.
_LEAST_SPREADS = 2.5  # How far the two sides must lie apart, in their own spreads.


class _Block(NamedTuple):
    log: str
    at_s: float
    share: float


def load_change(twin: Actuator, logs: Sequence[Log]) -> Objection | None:
    """The logs are oldest first."""
    twin = twin.as_counted()
    found = [block for log in logs if log.commands.kp_nm_rad[log.scored].all() for block in _blocks(twin, log)]
    for name, least in _LEAST_CHANGES.items():
        blocks = [block for its, block in found if its == name]
        if step := _step(np.array([block.share for block in blocks]), least):
            before, after = blocks[step[0] - 1 : step[0] + 1]
            when = f"about {after.at_s:.0f} s into {after.log}"
            when = (
                when
                if before.log == after.log
                else f"between {before.at_s + _BLOCK_S:.0f} s into {before.log} and {after.at_s:.0f} s into {after.log}"
            )
            return Objection(
                f"The load changed {when}: its {name} went {'up' if step[1] > 0 else 'down'} by {abs(step[1]):.0%}",
                "Fasten the load, and measure again. Or score only the logs from one side of the change.",
            )
    return None


def _blocks(twin: Actuator, log: Log) -> Iterator[tuple[str, _Block]]:
    run, twins = even_signals(log), replay(twin, log)
    replayed = even_signals(replace(log, position_rad=twins.position_rad, torque_nm=twins.torque_nm))
    twins_nm = replayed.torque_nm
    if not np.isfinite(twins_nm + run.torque_nm).all():
        return
    (columns, weights), figures = run.dynamics(), twin.exported(first_joint(log))
    pull_nm = -run.smooth(bench_load_nm(twin, log, run.angle_rad))
    inertial_nm = (figures.inertia_kg_m2 + figures.carried_kg_m2) * columns[:, 0]
    table = np.column_stack([pull_nm, inertial_nm, columns[:, 2], run.smooth(run.torque_nm - twins_nm)])
    table *= np.sqrt(weights / run.step_s)[:, None]
    accels_rad_s2 = np.array([columns[:, 0], columns[:, 0] - replayed.accel_rad_s2])
    for rows in np.array_split(np.arange(len(run)), max(1, round(len(run) * run.step_s / _BLOCK_S))):
        gram = table[rows].T @ table[rows] / len(rows)
        inverse = np.linalg.inv(gram[:3, :3] + 1e-9 * np.diag(np.diag(gram)[:3]) + 1e-30 * np.eye(3))
        whole, unforeseen = np.linalg.norm(accels_rad_s2[:, rows], axis=1)
        for place, name in enumerate(_LEAST_CHANGES):
            if name == "inertia" and unforeseen > _MOST_UNFORESEEN * whole:
                continue
            if inverse[place, place] * (_LEAST_SHARE_OF_FRICTION * figures.friction_nm) ** 2 < 1 and gram[place, place]:
                yield name, _Block(log.name, rows[0] * run.step_s, float(inverse[place] @ gram[:3, 3]))


def _step(shares: Floats, least: float) -> tuple[int, float] | None:
    """Where it is, and its size as a share of what was before. Medians pass over the odd block that no twin follows."""
    places = range(_FEWEST_BLOCKS, len(shares) - _FEWEST_BLOCKS + 1)
    if not places:
        return None

    def scatter(side: Floats) -> float:
        return float(np.abs(side - np.median(side)).sum())

    at = min(places, key=lambda place: scatter(shares[:place]) + scatter(shares[place:]))
    before, after = shares[:at], shares[at:]
    rise, spread = (
        float(np.median(after) - np.median(before)),
        max(scatter(side) / len(side) for side in (before, after)),
    )
    change = rise / max(0.1, 1 + float(np.median(before)))
    return (at, change) if abs(change) > least and abs(rise) > _LEAST_SPREADS * spread else None
