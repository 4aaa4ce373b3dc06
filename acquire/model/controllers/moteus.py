"""A moteus board as a twin's controller: its own settings, with no noise and no faults."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from acquire.model.commands import Commands
from acquire.model.controllers.drive import Drive, Motor
from acquire.model.controllers.position_loop import EVERYDAY_STEP_S, PositionLoop
from acquire.model.controllers.settings import factory_settings, torque_constant_nm_a
from acquire.plan.station import Conversion
from acquire.plan.tape import Floats
from acquire.protocol.encoder import encoder_facts

_WINDING_TIME_S = 0.001  # L/R, for a board that does not tell.
_ROUGH_STEP_S = 0.00052  # Good enough for a search, and five to a row at the usual rate.
_SLOW_FILTER_HZ = 400.0  # Faster filters and current loops need a shorter step.


@dataclass(frozen=True)
class Moteus:
    """`settings` are those that the board gave. Its sign and offset are in the positions already."""

    law: ClassVar[str] = "moteus"
    own_terms: ClassVar[tuple[str, ...]] = ()
    torque_unit: ClassVar[str] = "N·m"

    settings: Mapping[str, float | None]
    firmware: int
    supply_v: float
    output_per_board: float = 1.0
    integrates: bool = False  # Whether the commands leave the integrator on.
    current_loop: bool = True  # Without it, the torque is what the position loop asks for.

    @property
    def conversion(self) -> Conversion:
        return Conversion(self.output_per_board)

    @property
    def output_per_rotor(self) -> float:
        return self._all_settings()["motor_position.rotor_to_output_ratio"] * self.output_per_board

    @property
    def position_step_rad(self) -> float:
        return encoder_facts(self._all_settings(), self.firmware).step_rev * self.conversion.rad_per_rev

    @property
    def own_gains(self) -> tuple[float, float]:
        """kp and kd at the joint, where a command scales neither."""
        settings, unit = self._all_settings(), self.conversion.output_gain_per_board_gain
        return unit * settings["servo.pid_position.kp"], unit * settings["servo.pid_position.kd"]

    def unbounded(self) -> Self:
        """Off the bench, its position bounds mean nothing."""
        bounds = dict.fromkeys(("servopos.position_min", "servopos.position_max"))
        return replace(self, settings={**self.settings, **bounds})

    def _all_settings(self) -> dict[str, float]:
        stored = {key: math.nan if value is None else value for key, value in self.settings.items()}
        settings = factory_settings(self.firmware) | stored
        if "servo.pid_dq.kp" in stored and "servo.pid_dq_hz" not in stored:
            settings.pop("servo.pid_dq_hz", None)
        return settings | {"motor_position.output.sign": 1, "motor_position.output.offset": 0.0}

    def position_loop(self, angle_rad: float) -> PositionLoop:
        settings = self._all_settings()
        # Calibration sets the current loop's gains in the ratio of the winding's inductance to its resistance.
        tuned_s = settings.get("servo.pid_dq.kp", 0.0) / (settings.get("servo.pid_dq.ki") or math.inf)
        resistance_ohm = settings["motor.resistance_ohm"]
        inductance_h = settings.get("motor.inductance_q_H") or resistance_ohm * (tuned_s or _WINDING_TIME_S)
        motor = Motor(torque_constant_nm_a(settings), resistance_ohm, inductance_h)
        drive = Drive(motor, self.supply_v, ideal=not self.current_loop)
        loop = PositionLoop(drive, angle_rad / math.tau / self.output_per_rotor, stepped=False)
        loop.configure(settings, self.firmware)
        loop.ilimit_scale = float(self.integrates)
        return loop

    def longest_step_s(self, loop: PositionLoop, inertia_kg_m2: float, *, rough: bool) -> float:
        rates_hz = (value or 0.0 for key, value in self.settings.items() if key.endswith(("filter_hz", "dq_hz")))
        step_s = (_ROUGH_STEP_S if rough else EVERYDAY_STEP_S) * _SLOW_FILTER_HZ / max((_SLOW_FILTER_HZ, *rates_hz))
        if not self.current_loop:
            return step_s
        stable_s = loop.drive.motor.longest_step_s(inertia_kg_m2 * self.output_per_rotor**2)
        return float(min(step_s, 1.2 ** math.floor(math.log(stable_s, 1.2))))  # A nudge to the inertia changes no step.

    @property
    def least_inertia_kg_m2(self) -> float:
        """With less, its back-EMF shortens the rough steps. One is rounded down by up to a fifth."""
        stable_s = self.position_loop(0.0).drive.motor.longest_step_s(self.output_per_rotor**2)
        return 1.2 * _ROUGH_STEP_S / stable_s * self.current_loop

    def in_board_frame(self, commands: Commands, loop: PositionLoop) -> Floats:
        """The rows of `commands`, with the gains as multiples of the board's own."""
        conversion = self.conversion
        rad, nm, gain = conversion.rad_per_rev, conversion.output_nm_per_board_nm, conversion.output_gain_per_board_gain
        units = rad, rad, nm, gain * abs(loop.kp), gain * abs(loop.kd), nm
        return np.array([column * (1 / unit if unit else 0.0) for column, unit in zip(commands, units, strict=True)])
