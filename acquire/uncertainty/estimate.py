"""An estimate, and whether its interval is narrow enough for it to count as measured."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from acquire.twin.measurement import Measurement, Status

WIDEST_SHARE = 0.5


@dataclass(frozen=True)
class Estimate:
    value: float
    sd: float
    dof: float

    @property
    def half_width(self) -> float:
        """Of the 95% interval. A spread that rests on few blocks is itself uncertain, hence Student's t."""
        return float(scipy.special.stdtrit(self.dof, 0.975)) * self.sd if self.dof >= 1 else math.inf

    def widened(self, *other_sds: float) -> Self:
        return dataclasses.replace(self, sd=math.hypot(self.sd, *other_sds))

    def times(self, factor: "Estimate") -> Self:
        scaled = dataclasses.replace(self, value=self.value * factor.value, sd=self.sd * factor.value)
        return scaled.widened(self.value * factor.sd)


EXACTLY_ONE = Estimate(1.0, 0.0, math.inf)


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """For repeats that share their errors: never surer than the best of them, and less so if they disagree."""
    best = min(estimates, key=lambda estimate: estimate.half_width)
    if not 0 < best.half_width < math.inf:
        return best
    values, weights = np.array([(estimate.value, estimate.half_width**-2) for estimate in estimates]).T
    value = float(np.average(values, weights=weights))
    return Estimate(value, max(best.sd, math.sqrt(np.average((values - value) ** 2, weights=weights))), best.dof)


@dataclass(frozen=True)
class TermSpec:
    """A term before the data has been looked at. `remedy` is the command that would settle it."""

    unit: str
    method: str
    remedy: str

    def not_run(self, lack: str) -> Measurement:
        return Measurement(unit=self.unit, status="not_run", method=self.method).because(lack, self.remedy)

    def refused(self, objection: str) -> Measurement:
        return Measurement(unit=self.unit, status="refused", method=self.method).because(objection, self.remedy)

    def between(self, value: float, low: float, high: float, *objections: str | None, **details: Any) -> Measurement:
        """Measured, unless there is an objection. The first is the reason."""
        objection = next(filter(None, objections), None)
        if not all(map(math.isfinite, (value, low, high))):
            return self.refused(objection or "The fit is ill-conditioned")
        status: Status = "refused" if objection else "measured"
        figures: dict[str, Any] = {"value": float(value), "low": float(low), "high": float(high)}
        term = Measurement(**figures, unit=self.unit, status=status, method=self.method, details=details)
        return term.because(objection, self.remedy) if objection else term

    def answer(self, estimate: Estimate, *objections: str | None, **details: Any) -> Measurement:
        value, half = estimate.value, estimate.half_width
        return self.between(value, value - half, value + half, *objections, **details)


def too_loose(estimate: Estimate) -> str | None:
    """For a quantity that can only be positive."""
    if not math.isfinite(estimate.half_width):
        return "There is too little data for an interval"
    if abs(estimate.value) <= estimate.half_width:
        return "Its interval spans zero"
    if estimate.value < 0:
        return "It comes out negative"
    if estimate.half_width > WIDEST_SHARE * estimate.value:
        return f"Its interval is ±{estimate.half_width / estimate.value:.0%}"
    return None
