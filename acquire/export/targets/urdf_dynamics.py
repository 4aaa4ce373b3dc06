"""The `<dynamics>` of a URDF's joint."""

from acquire.twin.reduced import Law, Reduced


def figures(reduced: Reduced, law: Law) -> dict[str, float]:
    return {"damping": reduced.damping_nm_s_rad, "friction": reduced.friction_nm}
