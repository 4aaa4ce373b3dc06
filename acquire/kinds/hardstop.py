from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from acquire.errors import BadInput
from acquire.plan import Common, Motion, Plan, Segment, Station
from acquire.plan.motion import raised_cosine

RAMP_S = 0.2
STEP_S = 0.5


def hardstop(
    station: Station,
    common: Common,
    *,
    touches: Annotated[int, "How many times to find the stop.", Ge(1), Le(100)] = 5,
    steps: Annotated[int, "Torque steps at each touch, up to the station's press_nm.", Ge(2), Le(20)] = 4,
) -> Plan:
    """Creep to the declared stop and press on it, for the datum's repeatability and the stop's stiffness."""
    if station.stop is None:
        raise BadInput(f"Station {station.can_id} declares no stop. If it has one to touch, add a [stop] table.")
    if common.amplitude_rad is not None:
        raise BadInput("hardstop takes no --amplitude-rad: the station's stop.within_rad sets its travel.")
    return touching(station, common, touches, steps)


def touching(station: Station, common: Common, touches: int, steps: int, clear_rad: float = 0.0) -> Plan:
    """Each creep begins `clear_rad` from the origin, on the free side."""
    stop, inward = station.stop, -station.free_sign
    assert stop
    press_nm = min(stop.press_nm, common.cap_nm)
    creep_cap_nm = min(stop.creep_cap_nm, press_nm)

    motion = Motion(common).hold("rest")
    if clear_rad:
        motion.go("clear", -inward * clear_rad, stop.creep_rad_s, cap_nm=creep_cap_nm).hold("rest", RAMP_S)
    t_s = motion.times((stop.within_rad + clear_rad) / stop.creep_rad_s + RAMP_S / 2)
    starting_s = np.minimum(t_s, RAMP_S)
    creep_rad = inward * stop.creep_rad_s * (t_s - starting_s + starting_s**2 / (2 * RAMP_S)) - inward * clear_rad
    creep_rad_s = inward * stop.creep_rad_s * starting_s / RAMP_S
    rise = raised_cosine(motion.times(STEP_S), RAMP_S)[0]
    # The last level stays under the cap, so that damping still has torque to work with.
    levels_nm = np.linspace(0.0, 0.9 * press_nm, steps + 1)
    for touch in range(1, touches + 1):
        motion.add(
            Segment(f"creep {touch}", creep_rad, creep_rad_s, cap_nm=creep_cap_nm, until="contact", required=True)
        )
        # Anchoring here takes back the pull that built up at contact, before the cap is raised.
        motion.add(Segment(f"contact {touch}", 0 * motion.times(0.2), cap_nm=creep_cap_nm, anchor="measured"))
        pressing = [(f"press {touch} step {step + 1}", levels_nm[step], levels_nm[step + 1]) for step in range(steps)]
        for label, from_nm, to_nm in [*pressing, (f"unload {touch}", levels_nm[-1], 0.0)]:
            feedforward_nm = inward * (from_nm + (to_nm - from_nm) * rise)
            motion.add(Segment(label, 0.0, feedforward_nm=feedforward_nm, cap_nm=press_nm, anchor="previous"))
        motion.hold(f"back off {touch}", 0.3)
    if clear_rad:
        motion.go("return", 0.0, stop.creep_rad_s, cap_nm=creep_cap_nm)
    return motion.hold("rest").plan()
