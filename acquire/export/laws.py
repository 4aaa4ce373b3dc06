"""The gains and the cap that a joint ends up with: the flags', or else the model's own, or else the station's."""

import dataclasses
import math
from collections.abc import Mapping

import mujoco

from acquire.backends.wiring import Wiring
from acquire.export.opened import OpenedTwin
from acquire.twin.reduced import Law


def chosen_law(
    model: mujoco.MjModel,
    joint: str,
    own: Wiring,
    twin: OpenedTwin,
    given: Mapping[str, float | None],
    *,
    adds_loop: bool = True,
) -> tuple[Law, list[str]]:
    """At the joint and in true torque, with notes.

    What is `given` is as the board takes it. With `adds_loop`, a joint that has no gains gets some.
    """
    scale, notes = twin.actuator.torque_scale, []
    flagged = twin.export.gains.with_given(**given).times(scale)
    law, damping_nm_s_rad = own.law, float(model.joint(joint).damping[0])
    if not (law.kp_nm_rad or law.kd_nm_s_rad):
        if adds_loop:
            law = dataclasses.replace(flagged, cap_nm=law.cap_nm if math.isfinite(law.cap_nm) else flagged.cap_nm)
            if None in (given["kp_nm_rad"], given["kd_nm_s_rad"]):
                notes.append(
                    "It had no gains, and has the bench's. Give the robot's with --kp-nm-rad and --kd-nm-s-rad."
                )
    elif not law.kd_nm_s_rad and damping_nm_s_rad and given["kd_nm_s_rad"] is None:
        law = dataclasses.replace(law, kd_nm_s_rad=damping_nm_s_rad)
        notes.append("Its actuator had no damping, so the joint's former damping has become its kd.")
    law = dataclasses.replace(law, **{name: getattr(flagged, name) for name in given if given[name] is not None})
    if own.actuators and not math.isfinite(law.cap_nm):
        notes.append("It has no torque cap, and a real board has one. Give that with --cap-nm.")
    return law, notes
