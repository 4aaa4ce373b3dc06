"""An actuator of mjlab. The lags count physics steps."""

from acquire.twin.reduced import Law, Reduced


def figures(reduced: Reduced, law: Law) -> dict[str, float]:
    return {
        "stiffness": law.kp_nm_rad,
        "damping": law.kd_nm_s_rad,
        "armature": reduced.armature_kg_m2,
        "frictionloss": reduced.friction_nm,
        "viscous_damping": reduced.damping_nm_s_rad,
        "effort_limit": law.cap_nm,
        "delay_min_lag": reduced.delay_steps,
        "delay_max_lag": reduced.delay_steps,
    }
