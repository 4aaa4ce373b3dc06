"""Isaac Lab's delayed PD actuator. The delays count physics steps."""

from acquire.twin.reduced import Law, Reduced


def figures(reduced: Reduced, law: Law) -> dict[str, float]:
    return {
        "stiffness": law.kp_nm_rad,
        "damping": law.kd_nm_s_rad,
        "armature": reduced.armature_kg_m2,
        "friction": reduced.friction_nm,
        "dynamic_friction": reduced.friction_nm,
        "viscous_friction": reduced.damping_nm_s_rad,
        "effort_limit": law.cap_nm,
        "min_delay": reduced.delay_steps,
        "max_delay": reduced.delay_steps,
    }
