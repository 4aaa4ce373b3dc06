"""What a board's settings say of the encoder that gives its output position."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from acquire.protocol import firmware

POSITION_STEPS_PER_REV = 65536
ONBOARD_COUNTS = 16384
HALL_TYPE = 4
OUTPUT_REFERENCE = 1
SOURCE_KEYS = ("type", "cpr", "reference", "pll_filter_hz")


def output_source(settings: Mapping[str, float]) -> str:
    return f"motor_position.sources.{int(settings.get('motor_position.output.source', 0))}"


@dataclass(frozen=True)
class EncoderFacts:
    is_hall: bool
    on_output: bool
    count_rev: float  # One count, at the board's output.
    filter_rad_s: float  # The natural frequency of its tracking filter. With 0, the board has no velocity.

    @property
    def step_rev(self) -> float:
        """The least change of position that the board can report."""
        return max(self.count_rev, 1 / POSITION_STEPS_PER_REV)


def encoder_facts(settings: Mapping[str, float], version: int) -> EncoderFacts:
    source = output_source(settings)
    on_output = settings.get(f"{source}.reference") == OUTPUT_REFERENCE
    turn_rev = 1.0 if on_output else abs(settings.get("motor_position.rotor_to_output_ratio", 1.0))
    filter_hz = settings.get(f"{source}.pll_filter_hz", 400.0) or 0.0
    return EncoderFacts(
        is_hall=settings.get(f"{source}.type") == HALL_TYPE,
        on_output=on_output,
        count_rev=turn_rev / (settings.get(f"{source}.cpr") or ONBOARD_COUNTS),
        filter_rad_s=math.tau * filter_hz / (firmware.PLL_RESCALE if version >= firmware.LIMITER_CODES else 1.0),
    )
