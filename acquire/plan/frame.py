"""The one place that converts between the joint output (rad, N·m) and the board's frame (rev, N·m)."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Conversion:
    """Multiply a board value by one of these factors to get the output value."""

    output_per_board: float

    @property
    def rad_per_rev(self) -> float:
        return math.tau * self.output_per_board

    @property
    def output_nm_per_board_nm(self) -> float:
        return 1.0 / self.output_per_board

    @property
    def output_gain_per_board_gain(self) -> float:
        """From N·m/rev to N·m/rad, and from N·m/(rev/s) to N·m/(rad/s)."""
        return self.output_nm_per_board_nm / self.rad_per_rev
