import functools
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from acquire.model.compilable import interpolated
from acquire.model.joint import Joint
from acquire.model.term import Recipe, Term
from acquire.plan.tape import Floats

MOST_HARMONICS = 128
TABLE_SIZE = 8192


@functools.lru_cache(16)
def _table_nm(waves_nm: tuple[float, ...]) -> Floats:
    sines, cosines = np.reshape(waves_nm, (-1, 2)).T
    turn_nm = np.fft.irfft(np.r_[0.0, cosines - 1j * sines] * TABLE_SIZE / 2, TABLE_SIZE)
    return np.append(turn_nm, turn_nm[0])


@dataclass
class Ripple(Term):
    """A map of the rotor's angle. `waves_nm` holds the sine's and the cosine's size for each order from 1 up."""

    name, shown_by = "ripple", "slow motion"
    torque_powers = {"waves_nm": 1}
    group, needs_ratio = "drivetrain", True

    waves_nm: tuple[float, ...] = ()
    output_per_rotor: float = 1.0
    factor: float = 1.0  # Drawn twins differ in this, and so can share one table.

    @classmethod
    def of(cls, harmonics: list[tuple[int, float, float]], output_per_rotor: float) -> Self:
        """From the order, amplitude and phase of each."""
        waves_nm = np.zeros((max(order for order, _, _ in harmonics), 2))
        for order, amplitude_nm, phase_rad in harmonics:
            waves_nm[order - 1] += amplitude_nm * math.cos(phase_rad), amplitude_nm * math.sin(phase_rad)
        return cls(tuple(waves_nm.ravel().tolist()), output_per_rotor)

    @property
    def harmonics(self) -> list[tuple[int, float, float]]:
        pairs = enumerate(zip(self.waves_nm[::2], self.waves_nm[1::2], strict=True), 1)
        return [(order, math.hypot(sin, cos), math.atan2(cos, sin)) for order, (sin, cos) in pairs if sin or cos]

    @property
    def size_nm(self) -> float:
        """The RMS over a turn."""
        return self.factor * math.hypot(*self.waves_nm) / math.sqrt(2)

    def table_nm(self) -> Floats:
        """Over one turn of the rotor, with the first value again at the end."""
        return _table_nm(self.waves_nm)

    def start(self, joint: Joint) -> None:
        self._table_nm = self.table_nm().data
        self._turns_per_rad = 1.0 / (math.tau * self.output_per_rotor)

    def step(self, joint: Joint, step_s: float) -> None:
        turns = (joint.angle_rad + joint.misread_rad) * self._turns_per_rad  # The map is of the angle as it is read.
        joint.torque_nm -= (
            self.factor * interpolated(self._table_nm, (turns - turns // 1.0) * TABLE_SIZE, TABLE_SIZE)[0]
        )

    def details(self) -> dict[str, Any]:
        keys = "order", "amplitude_nm", "phase_rad"
        harmonics = [dict(zip(keys, each, strict=True)) for each in self.harmonics]
        return {"harmonics": harmonics, "highest_order": len(self.waves_nm) // 2}

    def recipe(self) -> Recipe:
        waves = ((order / self.output_per_rotor, *size_and_phase) for order, *size_and_phase in self.harmonics)
        return Recipe("for each three (n, a, p), apply the torque -a * sin(n * qpos + p)", sum(waves, ()))
