"""One stretch of a motor's life, in SI units at the joint."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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
    glides: bool = False  # Whether the commands are samples of a setpoint that moved on between the rows.
    led: NDArray[np.bool_] | None = None  # The rows at which a twin's shaft is put where the real one was.
    carried_nm: float = 0.0  # A known load's true weight when level.
    carried_kg_m2: float = 0.0
    pulled_nm: Floats | None = None  # By the joints that are held, as they give way. On the way to this row.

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
