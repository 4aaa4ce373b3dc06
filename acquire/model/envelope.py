"""The torque that a twin can give at each speed and temperature, and what it can keep up. Torques are true ones."""

import math
from typing import NamedTuple

import numpy as np

from acquire.model.actuator import Actuator
from acquire.model.controllers.moteus import Moteus
from acquire.model.heat import COPPER_PER_K, PHASES, Warming
from acquire.model.joint import Joint
from acquire.model.plant import Plant
from acquire.model.term import Stage
from acquire.model.terms.housing_rth import HousingRth
from acquire.model.terms.winding_rth import WindingRth
from acquire.plan.tape import Floats

_POINTS, _HALVINGS = 400, 24


class Warmth(NamedTuple):
    winding_k: float = 0.0
    flux_share: float = 1.0


class Envelope:
    """`cap_nm` is as the board counts it."""

    def __init__(self, twin: Actuator, cap_nm: float = math.inf) -> None:
        assert isinstance(twin.controller, Moteus)
        self._twin, loop = twin, twin.controller.position_loop(0.0)
        self._joint = joint = Plant(twin.terms, Joint(0.0, twin.controller.output_per_rotor)).joint
        self._drive = loop.drive
        self._drive.connect(joint)
        self._most_a = min(loop.max_current_a, cap_nm * joint.a_per_nm)
        self._currents_a = np.r_[0.0, np.geomspace(1e-4, 100.0, _POINTS) * self._most_a]
        self._cold_nm = np.array([self._through_the_iron(size_a / joint.a_per_nm) for size_a in self._currents_a])

    def _through_the_iron(self, counted_nm: float) -> float:
        self._joint.torque_nm = counted_nm
        for term in sorted(
            (term for term in self._twin.terms if term.stage == Stage.MOTOR), key=lambda term: term.name
        ):
            term.step(self._joint, 0.0)
        return self._joint.torque_nm

    def true_nm(self, counted_nm: Floats) -> Floats:
        """When cold."""
        size_nm = np.interp(np.abs(counted_nm) * self._joint.a_per_nm, self._currents_a, self._cold_nm)
        return np.asarray(np.copysign(size_nm, counted_nm))

    def current_a(self, torque_nm: Floats, flux_share: float) -> Floats:
        size_a = np.interp(np.abs(torque_nm) / flux_share, self._cold_nm, self._currents_a)
        return np.asarray(np.copysign(size_a, torque_nm))

    def volts(self, current_a: Floats, speed_rad_s: Floats, warmth: Warmth) -> Floats:
        """Of a phase, in line with its current."""
        joint, rotor_rad_s = self._joint, speed_rad_s / self._twin.controller.output_per_rotor
        resistance_ohm = joint.resistance_ohm * (1 + COPPER_PER_K * warmth.winding_k)
        return resistance_ohm * current_a + warmth.flux_share * joint.kt_nm_a / PHASES * rotor_rad_s

    def top_rad_s(self, warmth: Warmth) -> float:
        """With no load."""
        return self._drive.modulation * self._drive.supply_v / float(self.volts(np.zeros(1), np.ones(1), warmth)[0])

    def most_nm(self, speed_rad_s: Floats, warmth: Warmth) -> Floats:
        """In the positive direction. So at a negative speed, it brakes."""
        drive, rotor_rev_s = self._drive, speed_rad_s * self._joint.rotor_rev_per_rad
        low_a, high_a = np.zeros_like(speed_rad_s), np.full_like(speed_rad_s, self._most_a)
        for _ in range(_HALVINGS):
            volts = self.volts(current_a := (low_a + high_a) / 2, speed_rad_s, warmth)
            left_v2 = drive.supply_v**2 - 4 * drive.supply_ohm * PHASES * volts * current_a
            most_v = drive.modulation * (drive.supply_v + np.sqrt(left_v2.clip(0.0))) / 2
            fits = (
                volts**2 + drive.across_share * (drive.reactance_ohm_per_rev_s * rotor_rev_s * current_a) ** 2
                <= most_v**2
            ) & (left_v2 > 0)
            low_a, high_a = np.where(fits, current_a, low_a), np.where(fits, high_a, current_a)
        most_nm = warmth.flux_share * np.interp(low_a, self._currents_a, self._cold_nm)
        return np.where(np.abs(speed_rad_s) < self.top_rad_s(warmth), most_nm, 0.0)

    def curve(self, warmth: Warmth) -> tuple[Floats, Floats]:
        """Speeds, from the fastest backward to the fastest forward, and the most torque at each."""
        speeds_rad_s = self.top_rad_s(warmth) * np.linspace(-1.0, 1.0, _POINTS + 1)
        return speeds_rad_s, self.most_nm(speeds_rad_s, warmth)

    def at_the_limit(self, limit_k: float, room_k: float = 0.0) -> tuple[float, Warmth] | None:
        """The torque that settles with the winding this warm. None, if the twin knows nothing of heat."""
        winding, housing = (self._twin.by_name.get(term.name) for term in (WindingRth, HousingRth))
        if not (isinstance(winding, WindingRth) and isinstance(housing, HousingRth)):
            return None
        heat_w, warming = max(0.0, limit_k - room_k) / (winding.k_w + housing.k_w), Warming(self._twin.terms, room_k)
        square_a2 = heat_w / (PHASES * self._joint.resistance_ohm * (1 + COPPER_PER_K * limit_k))
        warming.joint.winding_k, warming.joint.housing_k = limit_k, room_k + heat_w * housing.k_w
        warming.after(1.0, square_a2)
        cold_nm = float(np.interp(min(math.sqrt(square_a2), self._most_a), self._currents_a, self._cold_nm))
        return warming.joint.flux_share * cold_nm, Warmth(limit_k, warming.joint.flux_share)
