"""Whether a motor changed from one sitting to another.

A run starts and ends at rest in one place, so all the work that the motor does goes into friction, whatever the load
and the inertia are. That work is compared. Where a tape was repeated in both sittings, so is the motion itself.
"""

import collections
import dataclasses
import itertools
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from acquire.backends.replay import replay
from acquire.data.log import Log
from acquire.data.repeats import curves_rad, repeats
from acquire.judge.floor import pairwise_mrad
from acquire.model.actuator import Actuator
from acquire.plan.tape import Floats
from acquire.review.ledger import Entry
from acquire.uncertainty.bootstrap import block_sums, effective_blocks, moving_sums
from acquire.uncertainty.estimate import Estimate

_BLOCK_S = 0.5
_LEAST_CHANGE = 0.08
_FALSE_ALARMS = 0.025  # For all the comparisons of one motor together.
_TWINS_ERROR = 0.03  # In the friction of one tape against another's.
_MOST_FLOORS = 2.5
_STRIDE_S = 0.02  # Over less, the encoder's noise would count as travel.
_MOST_NET_SHARE = 0.02


@dataclass(frozen=True)
class Sitting:
    began: str
    runs: list[str]
    friction_change: float | None = None  # From this sitting to the newest, as a share of this one's.
    floor_multiple: float | None = None  # How far their repeats of one motion are apart.
    pooled: bool = True  # Whether it agrees with the newest.

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Self:
        return cls(entries[0].began, [entry.label for entry in entries])

    @property
    def when(self) -> str:
        return self.began[:16].replace("T", " ")


class _Work(NamedTuple):
    """Of one run, block by block."""

    done_j: Floats
    unexplained_j: Floats  # By the twin, if there is one.
    path_rad: Floats


def compared(sittings: Sequence[list[Entry]], logs: Mapping[str, Log], twin: Actuator | None) -> list[Sitting]:
    """Each against the newest, together with those that have agreed with it. Oldest first."""
    if len(sittings) < 2:
        return list(map(Sitting.of, sittings))
    # A free swing has no torque to compare.
    works = {name: _work(log, twin) for name, log in logs.items() if log.commands.kp_nm_rad[log.scored].all()}
    surety = 1 - _FALSE_ALARMS / 2 / (len(sittings) - 1)
    pooled, found = list(sittings[-1]), [Sitting.of(sittings[-1])]
    for entries in reversed(sittings[:-1]):
        found_change = _friction_change(entries, pooled, works, has_twin=twin is not None)
        change, sd, dof = dataclasses.astuple(found_change) if found_change else (None, 0.0, 1.0)
        multiple = _floors_apart(entries, sittings[-1])
        has_changed = change is not None and abs(change) > max(_LEAST_CHANGE, scipy.special.stdtrit(dof, surety) * sd)
        disagrees = bool(has_changed) or (multiple or 0.0) > _MOST_FLOORS
        share, sitting = None if change is None else math.expm1(change), Sitting.of(entries)
        found.append(dataclasses.replace(sitting, friction_change=share, floor_multiple=multiple, pooled=not disagrees))
        pooled += [] if disagrees else entries
    return found[::-1]


def mean_friction_nm(log: Log) -> float | None:
    """The work done over the way travelled, for a run that ends where it began. It needs no twin."""
    position_rad = log.position_rad[log.scored]
    if len(position_rad) < 2 or not log.commands.kp_nm_rad[log.scored].all():
        return None
    path_rad = np.abs(np.diff(position_rad[:: max(1, round(_STRIDE_S * log.rate_hz))])).sum()
    if abs(position_rad[-1] - position_rad[0]) >= _MOST_NET_SHARE * path_rad:
        return None
    friction_nm = float(_work(log, None).done_j.sum() / path_rad)
    return friction_nm if math.isfinite(friction_nm) else None


def _work(log: Log, twin: Actuator | None) -> _Work:
    def joules(position_rad: Floats, torque_nm: Floats) -> Floats:
        torque_nm = torque_nm[log.scored]
        return np.diff(position_rad[log.scored]) * (torque_nm[1:] + torque_nm[:-1]) / 2

    done_j = joules(log.position_rad, log.counted_nm)
    expected_j = np.nan_to_num(joules(*replay(twin, log)[:2])) if twin else 0.0
    path_rad = np.abs(log.setpoint_rad_s[log.scored][1:]) / log.rate_hz
    planned_s = np.ptp(log.t_s[log.scored])
    rows = len(done_j) / max(1, round(planned_s / _BLOCK_S))
    return _Work(*(block_sums(line, rows) for line in (done_j, done_j - expected_j, path_rad)))


def _friction_change(
    older: Sequence[Entry], newer: Sequence[Entry], works: Mapping[str, _Work], *, has_twin: bool
) -> Estimate | None:
    """The logarithm of the ratio. Tapes that both have played are compared, since they need no model."""
    is_newer = {entry.label: entry in newer for entry in (*older, *newer) if entry.label in works}
    tapes: dict[object, list[str]] = collections.defaultdict(list)
    for number, group in enumerate(repeats(entry for entry in (*older, *newer) if entry.label in works)):
        for entry in group:
            tapes[number, len(works[entry.label].done_j)].append(entry.label)
    shared = [runs for runs in tapes.values() if len({is_newer[run] for run in runs}) == 2]
    if not shared and not (has_twin and len(set(is_newer.values())) == 2):
        return None
    blocks = []  # The excess work, how much of it a change would give, and the friction's work.
    for runs in shared or [list(is_newer)]:
        usual_j = np.mean([works[run].unexplained_j for run in runs], axis=0) if shared else 0.0
        paths_rad = sum(works[run].path_rad.sum() for run in runs)
        friction_nm = sum(works[run].done_j.sum() for run in runs) / max(paths_rad, 1e-12)
        newer_share = sum(works[run].path_rad.sum() for run in runs if is_newer[run]) / max(paths_rad, 1e-12)
        for run in runs:
            friction_j = friction_nm * works[run].path_rad
            blocks.append([works[run].unexplained_j - usual_j, (is_newer[run] - newer_share) * friction_j, friction_j])
    excess_j, changed_j, friction_j = np.hstack(blocks)
    if not (weight := changed_j @ changed_j):
        return None
    change = float(excess_j @ changed_j / weight)
    rest_j = excess_j - change * changed_j - friction_j * (excess_j @ friction_j) / (friction_j @ friction_j)
    sd = float(np.linalg.norm(moving_sums((rest_j * changed_j)[:, None])) / weight)
    dof = max(1.0, effective_blocks(changed_j**2) / 2 - 1)  # Neighbours share their wander.
    return Estimate(change, sd if shared else math.hypot(sd, _TWINS_ERROR), dof)


def _floors_apart(older: Sequence[Entry], newer: Sequence[Entry]) -> float | None:
    multiples = []
    for group in repeats([*older, *newer]):
        sides = [[entry for entry in group if entry in side] for side in (older, newer)]
        if min(map(len, sides)) > 1:
            curve_of = dict(zip(group, curves_rad(group), strict=True))
            curves = [[curve_of[entry] for entry in side] for side in sides]
            floor_mrad = max(statistics.median(pairwise_mrad(side)) for side in curves)
            apart_mrad = statistics.median(
                apart for pair in itertools.product(*curves) for apart in pairwise_mrad(pair)
            )
            multiples.append(apart_mrad / max(floor_mrad, 1e-9))
    return statistics.median(multiples) if multiples else None
