"""A simulated encoder's counts and noise."""

import math
import random
from collections.abc import Mapping

from acquire.protocol.encoder import ONBOARD_COUNTS, encoder_facts


class Encoder:
    """It reads turns of the rotor, wherever it sits. Its noise is in counts of a 14-bit encoder."""

    def __init__(self, noise_counts: float = 0.0, rng: random.Random | None = None) -> None:
        self.on_output = False
        self._noise_counts = noise_counts
        self._uniform = (rng or random.Random(0)).random
        self._count_rev, self._noise_rev = 1.0, 0.0

    def configure(self, settings: Mapping[str, float], version: int) -> None:
        facts, ratio = encoder_facts(settings, version), settings["motor_position.rotor_to_output_ratio"]
        self.on_output = facts.on_output
        self._count_rev = facts.count_rev / abs(ratio)
        turn_rev = 1.0 / abs(ratio) if facts.on_output else 1.0
        self._noise_rev = 0.0 if facts.is_hall else math.sqrt(6.0) * self._noise_counts / ONBOARD_COUNTS * turn_rev

    def read(self, true_rotor_rev: float) -> float:
        if self._noise_rev:
            true_rotor_rev += (self._uniform() - self._uniform()) * self._noise_rev
        return true_rotor_rev // self._count_rev * self._count_rev
