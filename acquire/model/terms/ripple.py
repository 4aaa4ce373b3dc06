import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from acquire.model.joint import Joint
from acquire.model.term import Recipe, Term
from acquire.plan.tape import Floats

MOST_HARMONICS = 128
TABLE_SIZE = 8192


@dataclass
class Ripple(Term):
    """A map of the rotor's angle. `waves_nm` holds the sine's and the cosine's size for each order from 1 up."""

    name, shown_by = "ripple", "slow motion"
    torque_powers = {"waves_nm": 1}
    group = "drivetrain"

    waves_nm: tuple[float, ...] = ()
    output_per_rotor: float = 1.0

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

    def table_nm(self) -> Floats:
        """Over one turn of the rotor, with the first value again at the end."""
        sines, cosines = np.reshape(self.waves_nm, (-1, 2)).T
        turn_nm = np.fft.irfft(np.r_[0.0, cosines - 1j * sines] * TABLE_SIZE / 2, TABLE_SIZE)
        return np.append(turn_nm, turn_nm[0])

    def start(self, joint: Joint) -> None:
        self._table_nm = self.table_nm().tolist()
        self._places_per_rad = TABLE_SIZE / (math.tau * self.output_per_rotor)

    def step(self, joint: Joint, step_s: float) -> None:
        place = joint.angle_rad * self._places_per_rad
        whole = math.floor(place)
        index, share = whole & (TABLE_SIZE - 1), place - whole
        joint.torque_nm -= self._table_nm[index] * (1.0 - share) + self._table_nm[index + 1] * share

    def details(self) -> dict[str, Any]:
        keys = "order", "amplitude_nm", "phase_rad"
        harmonics = [dict(zip(keys, each, strict=True)) for each in self.harmonics]
        return {"harmonics": harmonics, "highest_order": len(self.waves_nm) // 2}

    def recipe(self) -> Recipe:
        waves = ((order / self.output_per_rotor, *size_and_phase) for order, *size_and_phase in self.harmonics)
        return Recipe("for each three (n, a, p), apply the torque -a * sin(n * qpos + p)", sum(waves, ()))
