"""The winding's resistance, back-EMF and heat: the figures that best explain its power and its thermistor.

Power is the copper's loss, which grows as the winding warms, plus the work, plus what the dead time costs. So a motor
with no thermistor still tells its temperature.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from acquire.backends.warming import longest_heatings, rises_k
from acquire.data.log import Log
from acquire.identify.electrical.bins import WINDOW_BINS, Bins, lasting_sd
from acquire.model.controllers.drive import Motor
from acquire.model.heat import COPPER_PER_K, MAGNET_PER_K, PHASES, ROOM_C
from acquire.model.term import Term
from acquire.model.terms.housing_rth import HousingRth
from acquire.model.terms.kt import Kt
from acquire.model.terms.resistance import Resistance
from acquire.model.terms.winding_rth import WindingRth
from acquire.plan.tape import Floats

# The logarithms of these are fitted. Each has the spread of its prior, and the error that no data takes away.
FIELDS = {
    "kt.nm_a": (0.2, 0.012),
    "resistance.ohm": (0.3, 0.012),
    "winding_rth.k_w": (1.8, 0.03),
    "winding_rth.time_s": (1.4, 0.04),
    "housing_rth.k_w": (1.2, 0.08),
    "housing_rth.time_s": (1.0, 0.08),
}
_USUAL_HEAT = (1.0, 20.0, 2.0, 500.0)
_QUICKEST_S, _SPREADS = 1.5, 4.0
_DEAD_TIME_V, _ROOM_SD_K, _THERMISTOR_SD_K = 0.15, 5.0, 0.1
_POWER_SHARE = 0.02  # Of what flows, a first idea of its error. The misses then give the scale.
_HOTTEST_K = 1000.0


@dataclass(frozen=True, eq=False)
class WindingFit:
    terms: list[Term]
    covariance: Floats  # Of the logarithms of the first of the `FIELDS`.
    chi_square: float
    peak_rise_k: float


def winding_fits(logs: Sequence[Log], bins: Bins, believed: Motor) -> tuple[WindingFit, WindingFit]:
    """One in which the winding stays cold, and one in which it warms. Both are weighed by the misses of the second."""
    problem = _Problem(logs, bins, believed)
    with np.errstate(all="ignore"):
        start = min((problem.solved(problem.start(rise_k)) for rise_k in (3.0, 40.0)), key=lambda found: found.cost).x
        problem.weigh_by(start)
        problem.weigh_by(start := problem.solved(start).x)
        warm = problem.fit(start)
        problem.count = 2
        return problem.fit(np.delete(start, np.s_[2 : len(FIELDS)])), warm


class _Problem:
    """Its vector is in spreads of the prior: the first `count` of the logarithms, the dead time's voltage, a steady
    power, and the room's temperature at each cold start.
    """

    def __init__(self, logs: Sequence[Log], bins: Bins, believed: Motor) -> None:
        self._bins, self._heatings, self.count = bins, longest_heatings(logs), len(FIELDS)
        starts = [list(self._heatings).index(log.electrical.heating.since) if log.electrical else -1 for log in logs]
        self._cold_start, self._sensed = np.array(starts)[bins.log.astype(int)], np.isfinite(bins.winding_c)
        self._usual = np.array([believed.kt_nm_a, believed.resistance_ohm, *_USUAL_HEAT])
        self._spreads, self._unseen = np.transpose(list(FIELDS.values()))
        flowing_w = PHASES * believed.resistance_ohm * bins.square_a2 + believed.kt_nm_a * bins.moving_a_rad_s
        self._idle_w = _POWER_SHARE * float(flowing_w.mean())
        self._sds = [_POWER_SHARE * (flowing_w + 0.2 * flowing_w.mean()), np.ones(self._sensed.sum())]
        self._rises_k = functools.lru_cache(8)(self._rises_of)

    def start(self, rise_k: float) -> Floats:
        """With a winding that warms by about this much, and a housing to match."""
        start = np.zeros(self.count + 2 + len(self._heatings))
        times = math.log(rise_k / max(self._rises_k(*self._usual[1:])[0].max(), 1e-9))
        start[[2, 4]] = np.clip(times / self._spreads[[2, 4]], -_SPREADS / 2, _SPREADS / 2)
        return start

    def _values(self, vector: Floats) -> list[float]:
        return list((self._usual[: self.count] * np.exp(vector[: self.count] * self._spreads[: self.count])).tolist())

    def _rises_of(self, *values: float) -> Floats:
        """Of the winding and the housing, in each bin."""
        found_k = np.zeros((2, len(self._cold_start)))
        for number, heating in enumerate(self._heatings.values() if values[1:] else ()):
            own, course_k = self._cold_start == number, np.fmin(rises_k(_terms(1.0, *values), heating), _HOTTEST_K)
            found_k[:, own] = [np.interp(self._bins.t_s[own], heating.ends_s, line) for line in course_k]
        return found_k

    def _misses(self, vector: Floats) -> list[Floats]:
        bins, values, (dead, idle, *rooms) = self._bins, self._values(vector), vector[self.count :]
        winding_k, housing_k = self._rises_k(*values[1:])
        over_k = winding_k + _ROOM_SD_K * np.array(rooms)[self._cold_start]
        power_w = PHASES * (
            values[1] * (1 + COPPER_PER_K * over_k) * bins.square_a2 + dead * _DEAD_TIME_V * bins.size_a
        )
        power_w += (
            values[0] * (1 - MAGNET_PER_K * (winding_k + housing_k) / 2) * bins.work_a_rad_s + idle * self._idle_w
        )
        misses = power_w - bins.power_w, (ROOM_C + over_k - bins.winding_c)[self._sensed]
        return [miss / sd for miss, sd in zip(misses, self._sds, strict=True)]

    def weigh_by(self, vector: Floats) -> None:
        power, sensed = self._misses(vector)
        self._sds[0] = self._sds[0] * lasting_sd(power)
        if len(sensed):
            self._sds[1] = np.maximum(self._sds[1] * lasting_sd(sensed), _THERMISTOR_SD_K * math.sqrt(WINDOW_BINS))

    def solved(self, start: Floats) -> scipy.optimize.OptimizeResult:
        high = np.r_[np.full(self.count, _SPREADS), np.full(len(start) - self.count, np.inf)]
        low = -high
        low[3 : min(4, self.count)] = math.log(_QUICKEST_S / self._usual[3]) / self._spreads[3]

        def residual(vector: Floats) -> Floats:
            return np.hstack([*self._misses(vector), vector])

        return scipy.optimize.least_squares(residual, start, bounds=(low, high), ftol=1e-4, max_nfev=30)

    def fit(self, start: Floats) -> WindingFit:
        found, count = self.solved(start), self.count
        spreads, values = self._spreads[:count], self._values(found.x)
        covariance = np.linalg.inv(found.jac.T @ found.jac)[:count, :count] * np.outer(spreads, spreads)
        peak_k = float(self._rises_k(*values[1:])[0].max())
        return WindingFit(_terms(*values), covariance + np.diag(self._unseen[:count] ** 2), 2 * found.cost, peak_k)


def _terms(kt_nm_a: float, resistance_ohm: float, *heat: float) -> list[Term]:
    thermal = [WindingRth(*heat[:2]), HousingRth(*heat[2:])] if heat else []
    return [Kt(kt_nm_a), Resistance(resistance_ohm), *thermal]
