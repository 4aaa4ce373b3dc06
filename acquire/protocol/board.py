"""A board as it has described itself."""

import math
from dataclasses import dataclass

from acquire.protocol import firmware, frames
from acquire.protocol.encoder import EncoderFacts, encoder_facts

HOMED = 2  # The home state of a board whose position has been set.
_MOTOR_MARGIN_C = 20.0


@dataclass(frozen=True)
class Board:
    can_id: int
    serial: str
    firmware: int
    home_state: int
    settings: dict[str, float]
    family: str | None = None
    hardware_revision: int = 0

    @property
    def simulated(self) -> bool:
        return self.serial.startswith(firmware.SIMULATED_SERIAL_PREFIX)

    def setting(self, key: str) -> float:
        """NaN where this firmware has no such key."""
        return self.settings.get(key, math.nan)

    @property
    def encoder(self) -> EncoderFacts:
        return encoder_facts(self.settings, self.firmware)

    @property
    def encoder_turn_rev(self) -> float:
        """That within which its encoder knows the position from power-up. It is 0 for one that only counts."""
        if not self.home_state or self.encoder.is_hall:
            return 0.0
        return 1.0 if self.encoder.on_output else abs(self.setting("motor_position.rotor_to_output_ratio"))

    @property
    def has_motor_sensor(self) -> bool:
        return self.setting("servo.enable_motor_temperature") > 0

    @property
    def reports_power(self) -> bool:
        """In voltage mode it is worked out from the settings, and measures nothing."""
        return self.firmware >= firmware.POWER and not self.setting("servo.voltage_mode_control") > 0

    @property
    def motor_derates_from_c(self) -> float:
        """The motor's temperature at which the board begins to hold its current back, or NaN if it never does."""
        fault_c = self.setting("servo.motor_fault_temperature")
        if math.isfinite(fault_c) and math.isfinite(older_c := self.setting("servo.motor_derate_temperature")):
            return min(older_c, fault_c)
        return fault_c - self.settings.get("servo.motor_temperature_margin", _MOTOR_MARGIN_C)

    @property
    def template(self) -> frames.MotionTemplate:
        return frames.MotionTemplate(self.firmware, motor_sensor=self.has_motor_sensor)
