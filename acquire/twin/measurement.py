"""A figure of a motor: a number with its interval, or the reason why there is none."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

Status = Literal["measured", "refused", "not_run"]


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A refused term keeps its numbers where it has any. In JSON, the `details` stand beside the other keys."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    unit: str
    status: Status
    method: str
    reason: str | None = None
    advice: str | None = None  # The sentence that ends the reason, and says what would settle it.
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def measured(self) -> float | None:
        return self.value if self.status == "measured" else None

    @property
    def finding(self) -> str:
        return (self.reason or "").removesuffix(self.advice or "").strip()

    def because(self, finding: str, remedy: str | None = None) -> Self:
        advice = f"To settle it: {remedy}" if remedy else None
        return dataclasses.replace(self, reason=f"{finding}. {advice or ''}".strip(), advice=advice)

    def refused(self, finding: str, remedy: str) -> Self:
        return dataclasses.replace(self, status="refused").because(finding, remedy)

    def in_torque_times(self, factor: float) -> Self:
        if not is_torque(self.unit) or self.value is None or self.low is None or self.high is None:
            return self
        return dataclasses.replace(self, value=self.value * factor, low=self.low * factor, high=self.high * factor)

    @model_validator(mode="before")
    @classmethod
    def _gathered(cls, stored: Any) -> Any:
        if not isinstance(stored, dict):
            return stored
        details = {key: stored[key] for key in stored if key not in cls.__dataclass_fields__}
        return {key: stored[key] for key in stored.keys() - details} | {"details": details}

    @model_serializer(mode="wrap")
    def _flattened(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields: dict[str, Any] = dump(self)
        details: dict[str, Any] = fields.pop("details")
        return fields | details


@dataclass(frozen=True)
class Objection:
    """Why no figure of a twin can be believed."""

    finding: str  # With no full stop.
    remedy: str


def contradicting_ratio(terms: Mapping[str, Measurement]) -> Measurement | None:
    """The camera's ratio, if it rules the station's out."""
    ratio = terms.get("camera_ratio")
    return ratio if ratio and ratio.details.get("verdict") == "contradicted" else None


def is_torque(unit: str) -> bool:
    """Whether a figure in this unit grows with the scale of torque."""
    return "N·m" in unit or "kg" in unit
