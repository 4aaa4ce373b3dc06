"""For each refused term, the shortest experiment that would settle it, or else what it would take."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from acquire.identify.fit import FreshFit
from acquire.model.term import Showing
from acquire.plan.station import Station
from acquire.planner.planner import Planner
from acquire.twin.measurement import Measurement
from acquire.uncertainty.estimate import WIDEST_SHARE

_AIMED_SHARE = 0.8 * WIDEST_SHARE  # The value will move too.
_REPEATS = (1, 2, 4, 8, 16)
_MOST_S = 300.0
_IT_WOULD_TAKE: dict[Showing, str] = {
    "speeds": "more speed: a higher max_speed_rad_s, and the travel to reach it",
    "slow motion": "more travel, so that the rotor makes whole turns",
    "travel": "more travel, or a known mass declared under [load]",
    "high frequencies": "harder shaking: a higher max_accel_rad_s2 or cap_nm. For the gear's play, use the camera",
    "rests": "a finer encoder, or friction that wanders less",
    "load": "a known mass that is heavier",
    "limits": "more torque for longer: a heavier load, or a higher cap_nm",
    "a cold start": "a colder start: leave the motor off for an hour first",
}


def with_remedies(fit: FreshFit, station: Station) -> dict[str, Measurement]:
    """The fit's terms. Those that are in the twin and yet refused gain a `remedy`, which may be None."""
    terms, planner = dict(fit.terms), Planner(fit, station)
    wanting = [
        name
        for name, basis in fit.bases.items()
        if basis.term.name in fit.solution.chosen and not terms[name].measured and not _waits_for_another(name, fit)
    ]
    # The shortest come last, and so are what is left.
    remedies = dict(sorted(_settling(planner, wanting), key=lambda named: -named[1]["duration_s"])) if wanting else {}
    for name in wanting:
        term, remedy = terms[name], remedies.get(name)
        if remedy:
            share = (remedy["high"] - remedy["low"]) / 2 / abs(term.value or 1.0)
            term = term.because(f"{term.reason} This should narrow it to ±{share:.0%}", remedy["command"])
        else:
            lack = _IT_WOULD_TAKE[fit.bases[name].term.shown_by]
            term = term.because(
                f"{term.reason} No run within this station's limits would settle it. It would take {lack}"
            )
        terms[name] = dataclasses.replace(term, details=term.details | {"remedy": remedy})
    return terms


def _waits_for_another(name: str, fit: FreshFit) -> bool:
    quantities = fit.bases[name].term.quantities
    return bool(quantities) and name != quantities[0].name and not fit.terms[quantities[0].name].measured


def _settling(planner: Planner, names: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for forecast in planner.forecasts if set(names) & set(planner.bases) else ():
        for repeat in (count for count in _REPEATS if count * forecast.duration_s <= _MOST_S):
            half_widths = planner.half_widths([forecast] * repeat)
            experiment = forecast.experiment.with_options(repeat=repeat)
            for name in set(names) & set(half_widths):
                value, half = planner.bases[name].estimate.value, half_widths[name]
                if half <= _AIMED_SHARE * abs(value) and not planner.objection_after(name, forecast):
                    facts = {"duration_s": repeat * forecast.duration_s, "low": value - half, "high": value + half}
                    command = experiment.command(planner.station.can_id)
                    yield name, dataclasses.asdict(experiment) | {"command": command} | facts
