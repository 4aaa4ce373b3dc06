"""Whether a tape's gains can overcome the friction that its station states, before the stall guard ends the run."""

import numpy as np

from acquire.plan.station import Station
from acquire.plan.tape import Tape

# `breakaway_nm` is set above the friction: by `tune`, this many times the greatest torque that it saw.
BREAKAWAY_ROOM = 2.5


def least_kp_nm_rad(tape: Tape, station: Station) -> float:
    """The least that the station's stiffness may be. A plan that softens it on purpose may use up the room."""
    holds = tape.kp_scale > 0
    if not station.limits.breakaway_nm or not holds.any() or np.ptp(tape.path_rad()) <= station.following_error_rad:
        return 0.0
    breakaway_nm, scale = min(station.limits.breakaway_nm, station.limits.cap_nm), float(tape.kp_scale[holds].min())
    return breakaway_nm / station.following_error_rad / min(max(scale, 1.0), BREAKAWAY_ROOM * scale)
