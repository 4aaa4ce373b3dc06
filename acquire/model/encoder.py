"""The rotor's encoder and the tracking filter behind it."""

import math
import random
from collections.abc import Mapping

from acquire.protocol import firmware


class Encoder:
    """Position is tracked without lag; velocity comes out as if through a critically damped low-pass."""

    def __init__(self, rotor_rev: float, noise_counts: float = 0.0, rng: random.Random | None = None) -> None:
        self.rotor_rev = rotor_rev
        self.rotor_rev_s = 0.0
        self._noise_counts = noise_counts
        self._uniform = (rng or random.Random(0)).random
        self._counts_per_rev = self._natural_rad_s = 1.0

    def configure(self, settings: Mapping[str, float], version: int) -> None:
        source = f"motor_position.sources.{int(settings['motor_position.output.source'])}"
        filter_hz = settings[f"{source}.pll_filter_hz"]
        if version >= firmware.LIMITER_CODES:
            filter_hz /= firmware.PLL_RESCALE
        self._natural_rad_s = math.tau * filter_hz
        self._counts_per_rev = settings[f"{source}.cpr"]

    def sample(self, true_rotor_rev: float, step_s: float) -> None:
        counts = true_rotor_rev * self._counts_per_rev
        if self._noise_counts:
            counts += (self._uniform() - self._uniform()) * 2.45 * self._noise_counts
        natural_rad_s = self._natural_rad_s
        predicted_rev = self.rotor_rev + step_s * self.rotor_rev_s
        error_rev = counts // 1.0 / self._counts_per_rev - predicted_rev
        self.rotor_rev = predicted_rev + step_s * 2.0 * natural_rad_s * error_rev
        self.rotor_rev_s += step_s * natural_rad_s * natural_rad_s * error_rev
