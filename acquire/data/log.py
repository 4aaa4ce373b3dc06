"""One stretch of a motor's life, in SI units at the joint."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acquire.data.electrical import Electrical
from acquire.model.actuator import Controller
from acquire.model.commands import Commands
from acquire.plan.tape import Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Log:
    """Each row is a sample, NaN where there was none, and then the command that followed it."""

    name: str
    role: str
    controller: Controller
    rate_hz: float
    t_s: Floats
    position_rad: Floats
    torque_nm: Floats  # As the controller counts it. It may be NaN throughout.
    commands: Commands
    powered: NDArray[np.bool_]  # On the way to this row.
    scored: NDArray[np.bool_]  # Sampled, and part of the planned motion.
    temperature_c: Floats | None = None
    origin_rad: float = 0.0
    clock_rate: float = 1.0  # The controller's seconds to one of `t_s`. In velocity mode it sets the distance.
    powered_s: float = 0.0  # How long the motor had been warming up when this began.
    setpoint_is_interpolated: bool = False  # Whether the setpoint moved on between the rows.
    torque_follows_its_row: bool = False  # Whether a row's torque obeys that row's command already.
    zero_set_by: str = ""  # Logs that differ in this may differ in where their angles count from.
    reset_rows: NDArray[np.bool_] | None = None  # At these, a twin's shaft is reset to where the real one was.
    carried_nm: float = 0.0  # A known load's true weight when level.
    carried_kg_m2: float = 0.0
    pulled_nm: Floats | None = None  # By the joints that are held, as they give way. On the way to this row.
    electrical: Electrical | None = None
    rises_k: tuple[float, float] = (0.0, 0.0)  # Of the winding and the housing when this began, by the twin.

    @property
    def duration_s(self) -> float:
        return float(self.t_s[-1] - self.t_s[0])

    @property
    def has_torque(self) -> bool:
        return bool(np.isfinite(self.torque_nm).any())

    @functools.cached_property
    def speed_rad_s(self) -> Floats:
        speed_rad_s: Floats = np.gradient(self.position_rad, self.t_s)
        return speed_rad_s

    @property
    def setpoint_rad_s(self) -> Floats:
        """As commanded, or from the positions where those alone were."""
        if self.commands.velocity_rad_s.any():
            return self.commands.velocity_rad_s
        return np.nan_to_num(np.gradient(self.commands.position_rad, self.t_s))

    @property
    def counted_nm(self) -> Floats:
        """The logged torque, or else what the loop's law gives for the measured motion."""
        if self.has_torque:
            return self.torque_nm
        wanted_rad, wanted_rad_s, feedforward_nm, kp, kd, cap_nm = self.commands
        asked_nm = feedforward_nm + kp * (wanted_rad - self.position_rad) + kd * (wanted_rad_s - self.speed_rad_s)
        return np.clip(asked_nm, -cap_nm, cap_nm) * self.powered

    def rms_miss_mrad(self, position_rad: Floats) -> float:
        """Of a replay. It is infinite if that blew up."""
        misses_rad = (self.position_rad - position_rad)[self.scored]
        return 1e3 * math.sqrt(np.mean(misses_rad**2)) if np.isfinite(misses_rad).all() else math.inf
