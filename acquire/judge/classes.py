"""The classes of held-out motion. But for a policy's, a run falls into one by what it does, whatever its kind."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from acquire.data.dataset import Dataset
from acquire.data.log import Log
from acquire.plan.station import Limits, Station
from acquire.review.ledger import Entry
from acquire.twin.reach import NEAR_SHARE

EVERYDAY = SLOW, FAST, REVERSING, SOFT, SWING = "slow", "fast", "reversing", "soft_gains", "free_swing"
AS_IN_A_ROBOT = POLICY, AT_LIMITS = "policy", "at_limits"
CLASSES = (*EVERYDAY, *AS_IN_A_ROBOT)
FAST_SHARE = 1 / 3  # Of the speed limit.
SOFT_SHARE = 0.5  # Of the usual stiffness.
_DWELL_S, _FEWEST_DWELLS = 0.1, 2
_MOSTLY = 0.75
_WINDOW_S = 0.05


def classes_for(station: Station | None) -> list[str]:
    return [
        SLOW,
        FAST,
        REVERSING,
        SOFT,
        *([SWING] if station and station.can_swing else []),
        *(AS_IN_A_ROBOT if station else ()),
    ]


@dataclass(frozen=True)
class Classifier:
    """Imported logs have no station, so the fastest and the stiffest of them stand for its limit and its gains."""

    fast_rad_s: float
    stiffest_nm_rad: float
    limits: Limits | None

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        logs, station = dataset.logs.values(), dataset.station
        limit_rad_s = station.limits.max_speed_rad_s if station else max(map(_peak_rad_s, logs), default=0.0)
        return cls(
            FAST_SHARE * limit_rad_s,
            max((log.commands.kp_nm_rad.max() for log in logs), default=0.0),
            station.limits if station else None,
        )

    def class_of(self, entry: Entry, log: Log) -> str:
        kp_nm_rad = log.commands.kp_nm_rad[log.scored]
        if not kp_nm_rad.all() or log.powered[log.scored].mean() < _MOSTLY:
            return SWING
        if entry.record.get("kind") == "policy":
            return POLICY
        if self.limits and _is_near(self.limits, log):
            return AT_LIMITS
        usual_nm_rad = entry.record["gains"]["kp_nm_rad"] if entry.is_run else self.stiffest_nm_rad
        if np.median(kp_nm_rad) <= 1.001 * SOFT_SHARE * usual_nm_rad:
            return SOFT
        moving_s = log.t_s[log.scored & (log.setpoint_rad_s != 0)]
        if np.sum(np.diff(moving_s) > _DWELL_S) >= _FEWEST_DWELLS:
            return REVERSING
        return FAST if _peak_rad_s(log) >= self.fast_rad_s else SLOW


def _is_near(limits: Limits, log: Log) -> bool:
    peak_nm = np.quantile(np.abs(log.torque_nm[log.scored]), 0.99)
    return bool(max(_peak_rad_s(log) / limits.max_speed_rad_s, peak_nm / limits.cap_nm) >= NEAR_SHARE)


def _peak_rad_s(log: Log) -> float:
    """As commanded. Positions alone may come in steps, so then it is as measured."""
    if (commanded_rad_s := log.commands.velocity_rad_s[log.scored]).any():
        return float(np.abs(commanded_rad_s).max())
    t_s, position_rad = log.t_s[log.scored], log.position_rad[log.scored]
    return float(np.abs(np.interp(t_s + _WINDOW_S, t_s, position_rad) - position_rad).max() / _WINDOW_S)


def in_words(name: str) -> str:
    return "reversing with dwells" if name == REVERSING else name.replace("_", " ")
