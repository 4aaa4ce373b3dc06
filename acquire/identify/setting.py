"""What the fit is told of a motor, beside its logs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from acquire.data.dataset import Dataset
from acquire.data.log import Log
from acquire.model.controllers.plain import PlainPD
from acquire.model.terms import known_terms
from acquire.plan.station import Load, Station

_TIMING = {"delay", "torque_delay", "setpoint_hold", "torque_hold"}


@dataclass(frozen=True)
class Setting:
    tried: frozenset[str]  # The terms that may enter its twin.
    declared: frozenset[str]  # Those that are said to be there, at any size.
    load: Load
    can_id: int | None = None  # With none, there is no run to advise.
    gains_are_stated: bool = False  # By a person, who may be wrong.
    # The ways in which its loop may take its commands, the likeliest first. The logs decide on one.
    timings: tuple[tuple[str, ...], ...] = ()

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
        records = [entry.record for entry in dataset.entries if entry.label in names]
        timings = _timings(logs, {record["source"]["format"] for record in records})
        tried = tried - _TIMING | {name for timing in timings for name in timing}
        if not any("delay" in timing for timing in timings):  # The loop then follows just what was logged.
            tried -= {"slew_limit"}
        if not all(record["output_per_rotor"] for record in records):
            tried -= {name for name, term in known_terms().items() if term.needs_ratio}
        laws = [record["controller"] for record in records]
        are_stated = any(law["law"] == PlainPD.law and law["basis"] != "regressed" for law in laws)
        return cls(
            frozenset(tried | declared), frozenset(declared), Load(), gains_are_stated=are_stated, timings=timings
        )

    def with_more(self, tried: set[str], declared: set[str]) -> Self:
        return replace(self, tried=self.tried | tried | declared, declared=self.declared | declared)


def _timings(logs: Sequence[Log], formats: set[str]) -> tuple[tuple[str, ...], ...]:
    if formats <= {"moteus_csv", "tview"} and all(log.setpoint_is_interpolated for log in logs):
        return ((),)  # The setpoint is the board's own.
    if logs[-1].controller.law != PlainPD.law:
        return (("delay",),)
    holds = [("setpoint_hold",), ()] if any(log.commands.velocity_rad_s.any() for log in logs) else [()]
    if all(log.torque_follows_its_row for log in logs):
        return *holds, *(("torque_delay", *hold) for hold in holds), ("torque_hold",), ("torque_delay", "torque_hold")
    # To first order, a late torque is a late command with less damping and inertia. So only the format can say.
    lates = ("torque_delay", "delay") if formats == {"pace"} else ("delay",)
    return tuple((late, *hold) for late in lates for hold in holds)


def general_terms() -> frozenset[str]:
    return frozenset(name for name, term in known_terms().items() if term.is_general)
