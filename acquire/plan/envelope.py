"""Where the shaft may be during a run, relative to the origin."""

from acquire.plan.station import Station
from acquire.plan.tape import Tape

# How far a one-sided station may stray toward its stop: enough for settling, and no more.
STOP_SIDE_TOLERANCE_RAD = 0.03


def envelope_rad(station: Station, tape: Tape) -> tuple[float, float]:
    limits, margin_rad = station.limits, station.travel_margin_rad
    reach_rad = limits.amplitude_rad + margin_rad
    if limits.continuous:
        path = tape.path_rad()
        # In velocity mode the board's own clock sets the distance, and it may be 1% off.
        low_rad, high_rad = 1.02 * float(path.min()) - margin_rad, 1.02 * float(path.max()) + margin_rad
        return min(low_rad, -reach_rad), max(high_rad, reach_rad)
    if limits.side == "both":
        reach_rad = min(reach_rad, limits.clearance_rad or reach_rad)
        return -reach_rad, reach_rad
    if station.stop and tape.seeks_contact:
        toward_stop_rad = station.stop.within_rad + STOP_SIDE_TOLERANCE_RAD
    else:
        toward_stop_rad = min(STOP_SIDE_TOLERANCE_RAD, margin_rad, (limits.clearance_rad or margin_rad * 2) / 2)
    return (-toward_stop_rad, reach_rad) if limits.side == "positive" else (-reach_rad, toward_stop_rad)
