"""What a gait asks of a motor, in true torque."""

from typing import NamedTuple

import numpy as np

from acquire.backends.replay import played
from acquire.data.tables.gait import Gait
from acquire.errors import BadInput
from acquire.model.actuator import Actuator
from acquire.model.commands import Commands
from acquire.model.envelope import Envelope
from acquire.plan.tape import Floats
from acquire.twin.reduced import Law

_STEP_S, _LONGEST_COMMANDS_S = 0.0025, 3600.0


class Demand(NamedTuple):
    t_s: Floats
    speed_rad_s: Floats
    torque_nm: Floats
    asked_nm: Floats  # A position loop may ask for more than it gets.

    @property
    def spans_s(self) -> Floats:
        spans_s: Floats = np.gradient(self.t_s)
        return spans_s

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.spans_s))


def demand_of(gait: Gait, twin: Actuator, law: Law, *, is_counted: bool) -> Demand:
    """If `is_counted`, a table's torques are a cold motor's as its board counts them."""
    true_nm = Envelope(twin).true_nm
    if gait.commands is None:
        assert gait.torque_nm is not None
        torque_nm = true_nm(gait.torque_nm) if is_counted or gait.is_from_a_board else gait.torque_nm
        return Demand(gait.t_s, gait.speed_rad_s, torque_nm, torque_nm)
    if gait.t_s[-1] > _LONGEST_COMMANDS_S:
        raise BadInput(f"{gait.path} lasts over an hour. Check its time's unit, or give a few strides.")
    # Each command is held until the next, and the torque is looked at in between as well.
    spans_s = np.diff(gait.t_s, append=2 * gait.t_s[-1] - gait.t_s[-2])
    counts = np.maximum(1, np.round(spans_s / _STEP_S)).astype(int)
    t_s = np.r_[0.0, np.repeat(spans_s / counts, counts).cumsum()[:-1]]
    wanted_rad, wanted_rad_s, feedforward_nm = np.repeat(gait.commands, counts, axis=1)
    gains = (np.full_like(t_s, value) for value in (law.kp_nm_rad, law.kd_nm_s_rad, law.cap_nm))
    commands = Commands(wanted_rad, wanted_rad_s, feedforward_nm / twin.torque_scale, *gains)
    moved = played(twin.without("winding_rth"), t_s, commands, wanted_rad[0])
    if not np.isfinite(moved).all():
        raise BadInput(f"{gait.path}: the twin blew up under {gait.name}'s commands. Check their units, and the gains.")
    asked_nm = law.kp_nm_rad * (wanted_rad - moved.position_rad) + law.kd_nm_s_rad * (wanted_rad_s - moved.speed_rad_s)
    asked_nm = np.clip(asked_nm + commands.feedforward_nm, -law.cap_nm, law.cap_nm)
    return Demand(t_s, moved.speed_rad_s, true_nm(moved.torque_nm), true_nm(asked_nm))
