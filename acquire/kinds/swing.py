from typing import Annotated

from annotated_types import Ge

from acquire.errors import BadInput
from acquire.plan import Common, Motion, Plan, Station
from acquire.plan.tape import RELEASED_CAP_NM


def swing(
    station: Station,
    common: Common,
    *,
    wait_s: Annotated[float, "The longest that the swing may take to die down; more is an abort.", Ge(1)] = 30.0,
) -> Plan:
    """Lift a pendulum, let it go, and record its free decay."""
    if not station.load.pendulum:
        raise BadInput(
            f"Station {station.can_id} has no pendulum to swing. If its load hangs freely, "
            "set pendulum = true under [load]."
        )
    if station.limits.side != "both":
        raise BadInput(f"Station {station.can_id} is one-sided: a released load would swing into its stop.")
    motion = Motion(common).hold("rest")
    motion.go("lift", common.amplitude_rad or station.limits.amplitude_rad / 2, station.easy_speed_rad_s).hold("hold")
    # kd_scale stays: it is what the board damps with if the host dies.
    motion.hold("release", wait_s, kp_scale=0.0, cap_nm=RELEASED_CAP_NM, until="still", required=True)
    motion.segments += Motion(common).hold("take hold", anchor="measured").hold("rest").segments
    return motion.plan()
