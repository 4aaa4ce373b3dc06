"""An actuator's controller, set up to drive its joint."""

from typing import NamedTuple

import numpy as np

from acquire.model import rollout
from acquire.model.actuator import Actuator
from acquire.model.commands import Commands
from acquire.model.controllers.plain import PlainLoop, PlainPD
from acquire.model.controllers.position_loop import PositionLoop
from acquire.model.joint import Joint
from acquire.plan.tape import Floats


class ClosedLoop(NamedTuple):
    """The factors take each line of the commands into the loop's frame, and each line of its replies out of it."""

    loop: PositionLoop | PlainLoop
    most_s: float
    per_command: Floats
    per_reply: Floats


def stiffest_gains(commands: Commands) -> tuple[float, float]:
    return float(commands.kp_nm_rad.max()), float(commands.kd_nm_s_rad.max())


def closed_loop(
    actuator: Actuator, joint: Joint, gains: tuple[float, float], obeys_before_it_replies: bool, *, rough: bool = False
) -> ClosedLoop:
    controller, inertia_kg_m2 = actuator.controller, joint.inertia_kg_m2 / actuator.torque_scale
    per_command, per_reply = np.ones((len(Commands._fields), 1)), np.ones((rollout.GEAR_NM + 1, 1))
    if isinstance(controller, PlainPD):
        plain = PlainLoop(controller.ki_nm_rad_s, controller.ilimit_nm, obeys_before_it_replies=obeys_before_it_replies)
        return ClosedLoop(
            plain,
            controller.longest_step_s(
                inertia_kg_m2, gains[0] * joint.kp_factor, gains[1] * joint.kd_factor, rough=rough
            ),
            per_command,
            per_reply,
        )
    loop = controller.position_loop(joint.angle_rad + joint.misread_rad)
    loop.drive.connect(joint)
    per_reply[rollout.POSITION] = controller.conversion.rad_per_rev
    per_reply[rollout.TORQUE_NM] = controller.conversion.output_nm_per_board_nm
    most_s = controller.longest_step_s(loop, inertia_kg_m2, rough=rough)
    return ClosedLoop(loop, most_s, controller.in_board_frame(Commands(*per_command), loop), per_reply)
