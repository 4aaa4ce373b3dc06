"""The encoder that gives the board its position, and the tracking filter behind it."""

import math
import random
from collections.abc import Mapping

from acquire.protocol.encoder import ONBOARD_COUNTS, encoder_facts


class Encoder:
    """Position is tracked without lag; velocity comes out as if through a critically damped low-pass.

    Both are in turns of the rotor, wherever the encoder sits. Its noise is in counts of a 14-bit encoder.
    """

    def __init__(self, rotor_rev: float, noise_counts: float = 0.0, rng: random.Random | None = None) -> None:
        self.rotor_rev = rotor_rev
        self.rotor_rev_s = 0.0
        self.on_output = False
        self._noise_counts = noise_counts
        self._uniform = (rng or random.Random(0)).random
        self._count_rev = self._natural_rad_s = 1.0
        self._noise_rev = 0.0

    def configure(self, settings: Mapping[str, float], version: int) -> None:
        facts, ratio = encoder_facts(settings, version), settings["motor_position.rotor_to_output_ratio"]
        self.on_output = facts.on_output
        self._natural_rad_s = facts.filter_rad_s
        self._count_rev = facts.count_rev / abs(ratio)
        turn_rev = 1.0 / abs(ratio) if facts.on_output else 1.0
        self._noise_rev = 0.0 if facts.is_hall else math.sqrt(6.0) * self._noise_counts / ONBOARD_COUNTS * turn_rev

    def sample(self, true_rotor_rev: float, step_s: float) -> None:
        if self._noise_rev:
            true_rotor_rev += (self._uniform() - self._uniform()) * self._noise_rev
        counted_rev = true_rotor_rev // self._count_rev * self._count_rev
        natural_rad_s = self._natural_rad_s
        if not natural_rad_s:  # With the filter off, the firmware has no velocity.
            self.rotor_rev, self.rotor_rev_s = counted_rev, 0.0
            return
        predicted_rev = self.rotor_rev + step_s * self.rotor_rev_s
        error_rev = counted_rev - predicted_rev
        self.rotor_rev = predicted_rev + step_s * 2.0 * natural_rad_s * error_rev
        self.rotor_rev_s += step_s * natural_rad_s * natural_rad_s * error_rev
