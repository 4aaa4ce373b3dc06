"""Playing a log's commands into a twin."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from acquire.analysis.twin.kernel import roll_out_compiled
from acquire.logs.log import Log
from acquire.model import rollout
from acquire.model.actuator import Actuator
from acquire.model.joint import Joint
from acquire.model.plant import Plant
from acquire.plan.tape import Floats


class Replayed(NamedTuple):
    """For each row, and NaN from where the twin blew up. The first two are what its controller would have replied."""

    position_rad: Floats
    torque_nm: Floats
    speed_rad_s: Floats
    gear_nm: Floats


def first_joint(log: Log) -> Joint:
    """At rest, where the log began."""
    angle_rad = float(log.position_rad[np.isfinite(log.position_rad).argmax()])
    return Joint(angle_rad, log.controller.output_per_rotor, log.powered_s)


def replay(
    actuator: Actuator,
    log: Log,
    *,
    push: Floats | None = None,
    put: Floats | None = None,
    rough: bool = False,
    plant: Plant | None = None,
    roll_out: Callable[..., None] = roll_out_compiled,
) -> Replayed:
    """`push` and `put` are those of `Rows`. A `plant` takes the place of the actuator's own."""
    controller, commands, count = actuator.controller, log.commands, len(log.t_s)
    plant = plant or Plant(actuator.terms, first_joint(log))
    loop = controller.position_loop(plant.joint.angle_rad)
    for term in actuator.terms:
        commands = term.received(log.t_s, commands)
    rows = rollout.Rows(
        np.diff(log.t_s, prepend=log.t_s[0]),
        log.powered,
        controller.in_board_frame(commands, loop),
        np.zeros((3, count)) if push is None else push,
        np.full((4, count), np.nan) if put is None else put,
    )
    replies = np.full((len(Replayed._fields), count), np.nan)
    most_s = controller.longest_step_s(loop, plant.joint.inertia_kg_m2 / actuator.torque_scale, rough=rough)
    roll_out(loop, plant, rows, most_s, log.clock_rate, replies)
    replies[rollout.POSITION_REV] *= controller.conversion.rad_per_rev
    replies[rollout.TORQUE_NM] *= controller.conversion.output_nm_per_board_nm
    return Replayed(*replies)
