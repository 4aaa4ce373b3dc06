"""A term of the model: a number with its interval, or the reason why there is none."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
from scipy import stats

WIDEST_SHARE = 0.5


@dataclass(frozen=True)
class Estimate:
    value: float
    sd: float
    dof: float

    @property
    def half_width(self) -> float:
        """Of the 95% interval. A spread that rests on few blocks is itself uncertain, hence Student's t."""
        return float(stats.t.ppf(0.975, self.dof)) * self.sd if self.dof >= 1 else math.inf

    def widened(self, *other_sds: float) -> Self:
        return dataclasses.replace(self, sd=math.hypot(self.sd, *other_sds))

    def times(self, factor: "Estimate") -> Self:
        scaled = dataclasses.replace(self, value=self.value * factor.value, sd=self.sd * factor.value)
        return scaled.widened(self.value * factor.sd)


EXACTLY_ONE = Estimate(1.0, 0.0, math.inf)


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """For repeats that share their errors: never surer than the best of them, and less so if they disagree."""
    best = min(estimates, key=lambda each: each.half_width)
    if not 0 < best.half_width < math.inf:
        return best
    values, weights = np.array([(each.value, each.half_width**-2) for each in estimates]).T
    value = float(np.average(values, weights=weights))
    return Estimate(value, max(best.sd, math.sqrt(np.average((values - value) ** 2, weights=weights))), best.dof)


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A refused term keeps its numbers where it has any, to show how far it is from being pinned."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    unit: str
    status: Literal["measured", "refused", "not_run"]
    method: str
    reason: str | None = None
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def measured(self) -> float | None:
        return self.value if self.status == "measured" else None

    def in_torque_times(self, factor: float) -> Self:
        if not is_torque(self.unit) or self.value is None or self.low is None or self.high is None:
            return self
        return dataclasses.replace(self, value=self.value * factor, low=self.low * factor, high=self.high * factor)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        own = {each.name for each in dataclasses.fields(cls)}
        details = {key: value for key, value in stored.items() if key not in own}
        return cls(**{key: stored[key] for key in stored.keys() & own}, details=details)

    def as_json(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)
        return {key: value for key, value in fields.items() if key != "details"} | self.details


@dataclass(frozen=True)
class TermSpec:
    """A term before the data has been looked at. `remedy` is the command that would settle it."""

    unit: str
    method: str
    remedy: str

    def not_run(self, lack: str) -> Measurement:
        return Measurement(unit=self.unit, status="not_run", method=self.method, reason=self.advised(lack))

    def refused(self, objection: str) -> Measurement:
        return Measurement(unit=self.unit, status="refused", method=self.method, reason=self.advised(objection))

    def between(self, value: float, low: float, high: float, *objections: str | None, **details: Any) -> Measurement:
        """Measured, unless there is an objection. The first is the reason."""
        objection = next(filter(None, objections), None)
        if not all(map(math.isfinite, (value, low, high))):
            return self.refused(objection or "The fit is ill-conditioned")
        return Measurement(
            value=float(value),
            low=float(low),
            high=float(high),
            unit=self.unit,
            status="refused" if objection else "measured",
            method=self.method,
            reason=objection and self.advised(objection),
            details=details,
        )

    def answer(self, estimate: Estimate, *objections: str | None, **details: Any) -> Measurement:
        value, half = estimate.value, estimate.half_width
        return self.between(value, value - half, value + half, *objections, **details)

    def advised(self, words: str) -> str:
        return f"{words}. To settle it: {self.remedy}" if self.remedy else f"{words}."


def is_torque(unit: str) -> bool:
    """Whether a figure in this unit grows with the scale of torque."""
    return "N·m" in unit or "kg" in unit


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
