"""The classes of held-out motion. A run falls into one by what it does, whatever its kind."""

import numpy as np

from acquire.logs.log import Log
from acquire.plan.station import Station

SLOW, FAST, REVERSING, SOFT, SWING = "slow", "fast", "reversing", "soft_gains", "free_swing"
FAST_SHARE = 1 / 3  # Of the station's speed limit.
SOFT_SHARE = 0.5  # Of the station's stiffness.
_DWELL_S, _FEWEST_DWELLS = 0.1, 2


def classes_for(station: Station) -> list[str]:
    return [SLOW, FAST, REVERSING, SOFT, *([SWING] if station.can_swing else [])]


def class_of(log: Log, station: Station, own_kp_nm_rad: float) -> str:
    kp_nm_rad, velocity_rad_s = log.commands.kp_nm_rad[log.scored], log.commands.velocity_rad_s[log.scored]
    if not kp_nm_rad.all():
        return SWING
    if np.median(kp_nm_rad) <= 1.001 * SOFT_SHARE * own_kp_nm_rad:
        return SOFT
    moving_s = log.t_s[log.scored][velocity_rad_s != 0]
    if np.sum(np.diff(moving_s) > _DWELL_S) >= _FEWEST_DWELLS:
        return REVERSING
    return FAST if np.abs(velocity_rad_s).max() >= FAST_SHARE * station.limits.max_speed_rad_s else SLOW


def in_words(name: str) -> str:
    return "reversing with dwells" if name == REVERSING else name.replace("_", " ")
