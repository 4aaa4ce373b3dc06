"""What the fit is told of a motor, beside its logs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from acquire.data.dataset import Dataset
from acquire.data.log import Log
from acquire.model.terms import known_terms
from acquire.plan.station import Load, Station


@dataclass(frozen=True)
class Setting:
    tried: frozenset[str]  # The terms that may enter its twin.
    declared: frozenset[str]  # Those that are said to be there, at any size.
    load: Load
    can_id: int | None = None  # With none, there is no run to advise.

    @classmethod
    def of_station(cls, station: Station) -> Self:
        declared = {"gravity"} if station.load.pendulum or station.load.mass_kg else set()
        return cls(general_terms(), frozenset(declared), station.load, station.can_id)

    @classmethod
    def of(cls, dataset: Dataset, logs: Sequence[Log]) -> Self:
        """For these training logs. Nothing tells how long an imported motor had been warming up."""
        if dataset.station:
            return cls.of_station(dataset.station)
        if not logs:
            return cls(general_terms(), frozenset(), Load())
        names = {log.name for log in logs}
        tried = {*general_terms(), *logs[-1].controller.own_terms} - {"warm_up"}
        # Under a steady load, friction that grows with the load could take their place, and fail at any other.
        declared = {"coulomb", "viscous"}
        if any(log.carried_nm for log in logs):
            # An arm of unknown weight looks like a weaker motor, unless the known load changes.
            tried -= {"spring"} if len({log.carried_nm for log in logs}) > 1 else {"spring", "gravity"}
            declared.add("weight")
        if all(log.setpoint_is_interpolated for log in logs):  # The setpoint is then the controller's own.
            tried.remove("delay")
        if not all(entry.record["output_per_rotor"] for entry in dataset.entries if entry.label in names):
            tried -= {name for name, term in known_terms().items() if term.needs_ratio}
        return cls(frozenset(tried | declared), frozenset(declared), Load())

    def with_more(self, tried: set[str], declared: set[str]) -> Self:
        return replace(self, tried=self.tried | tried | declared, declared=self.declared | declared)


def general_terms() -> frozenset[str]:
    return frozenset(name for name, term in known_terms().items() if term.is_general)
