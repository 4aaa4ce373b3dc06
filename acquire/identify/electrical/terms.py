"""Which of the electrical terms the runs have shown, and what is said of the others."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from acquire.data.log import Log
from acquire.identify.electrical.bins import WINDOW_BINS, Bins, binned
from acquire.identify.electrical.supply import meets_the_voltage_limit, supply_resistance_ohm
from acquire.identify.electrical.winding import FIELDS, WindingFit, winding_fits
from acquire.model.controllers.drive import Drive
from acquire.model.controllers.moteus import Moteus
from acquire.model.term import Term
from acquire.model.terms import known_terms
from acquire.model.terms.magnet_fade import MagnetFade
from acquire.model.terms.modulation import Modulation
from acquire.model.terms.saturation import Saturation
from acquire.model.terms.supply_resistance import SupplyResistance
from acquire.twin.measurement import Measurement
from acquire.twin.schema import ParameterCovariance
from acquire.uncertainty.estimate import Estimate, TermSpec, too_loose

_METHOD = "least squares on the board's power, supply voltage and thermistor, over the training runs"
_NO_CHANNELS = "No training run holds the board's electrical power, which needs firmware from May 2024 or later"
_SURE_SHARE = 0.1  # With a wider interval, the board's own calibration is the better figure.
_MOST_MISJUDGED = 2.0
_LEAST_RISE_K, _LEAST_CHI_SQUARE = 8.0, 50.0
_SATURATES_FROM = 0.5  # Of the cap.


@dataclass
class ElectricalTerms:
    figures: dict[str, Measurement]  # Of every term that shows only at the limits. The replay may yet fit some.
    known: list[Term] = field(default_factory=list)
    covariance: ParameterCovariance = field(default_factory=ParameterCovariance)
    to_try: set[str] = field(default_factory=set)  # By replay.
    declared: set[str] = field(default_factory=set)  # They are there, and the replay only says how large.


def _specs(can_id: int) -> dict[str, TermSpec]:
    remedy = f"acquire campaign limits --can-id {can_id}"
    return {
        quantity.name: TermSpec(quantity.unit, f"{quantity.meaning}: {_METHOD}", remedy)
        for term in known_terms().values()
        for quantity in term.quantities
        if term.shown_by == "limits"
    }


def electrical_terms(logs: Sequence[Log], can_id: int | None) -> ElectricalTerms:
    """Only a station has them."""
    specs = _specs(can_id) if can_id else {}
    found, bins = ElectricalTerms({name: spec.not_run(_NO_CHANNELS) for name, spec in specs.items()}), binned(logs)
    if len(bins.t_s) < WINDOW_BINS or not isinstance(controller := logs[-1].controller, Moteus):
        return found
    drive = controller.position_loop(0.0).drive
    _add_winding(found, specs, logs, bins, drive)
    spec, sag = specs[SupplyResistance.name], supply_resistance_ohm(bins)
    figure = spec.answer(sag, too_loose(sag)) if sag else _absent(spec, "The supply did not sag under these runs")
    found.known += [SupplyResistance(figure.measured)] if figure.measured else []
    found.figures[SupplyResistance.name] = figure
    found.figures[Modulation.name] = _absent(specs[Modulation.name], "The runs did not meet the board's voltage limit")
    found.declared |= {Modulation.name} if meets_the_voltage_limit(logs) else set()
    reach = max(
        np.nanquantile(np.abs(log.torque_nm), 0.99) / log.commands.cap_nm.max() for log in logs if log.electrical
    )
    found.to_try |= {Saturation.name} if reach >= _SATURATES_FROM else set()
    found.figures[Saturation.name] = specs[Saturation.name].not_run(f"The runs needed only {reach:.0%} of the cap")
    return found


def _absent(spec: TermSpec, lack: str) -> Measurement:
    """No run need be advised for an effect that did not show."""
    return dataclasses.replace(dataclasses.replace(spec, remedy="").refused(lack), details={"absent": True})


def _add_winding(
    found: ElectricalTerms, specs: dict[str, TermSpec], logs: Sequence[Log], bins: Bins, drive: Drive
) -> None:
    cold, warm = winding_fits(logs, bins, drive.motor)
    has_warmed = warm.peak_rise_k >= _LEAST_RISE_K and cold.chi_square - warm.chi_square >= _LEAST_CHI_SQUARE
    fit, believed = warm if has_warmed else cold, {"kt": drive.motor.kt_nm_a, "resistance": drive.motor.resistance_ohm}
    lack = f"The winding did not warm by {_LEAST_RISE_K:g} K in these runs. That takes a load that needs more current"
    found.figures |= {
        quantity.name: dataclasses.replace(specs[quantity.name].refused(lack), details={"absent": True})
        for term in (*warm.terms, MagnetFade())
        for quantity in term.quantities
    }
    for name, value, sd in _figures(fit):
        half = Estimate(0.0, sd, len(bins.t_s) / WINDOW_BINS + 2).half_width
        objection = too_loose(Estimate(1.0, math.sinh(half) / 2, math.inf))
        if own := believed.get(name):
            objection = _against_the_board(value / own, half)
        found.figures[name] = specs[name].between(value, value / math.exp(half), value * math.exp(half), objection)
    # A winding that warms predicts better than one that does not, however loosely its figures are known.
    names = {name for name in believed if found.figures[name].measured}
    if has_warmed and "resistance" in names:
        names, found.declared = {*names, *(term.name for term in fit.terms[2:])}, {MagnetFade.name}
    found.known = [term for term in fit.terms if term.name in names]
    kept = [at for at, name in enumerate(FIELDS) if name.partition(".")[0] in names]
    values = np.array([value for _, value, _ in _figures(fit)])[kept]
    found.covariance = ParameterCovariance(
        [list(FIELDS)[at] for at in kept],
        (fit.covariance[np.ix_(kept, kept)] * np.outer(values, values)).tolist(),
        [(value / 4, 4 * value) for value in values.tolist()],
    )


def _figures(fit: WindingFit) -> Iterator[tuple[str, float, float]]:
    """Each name and value, and the spread of its logarithm."""
    quantities = ((quantity, term) for term in fit.terms for quantity in term.quantities)
    for (quantity, term), variance in zip(quantities, np.diag(fit.covariance), strict=True):
        yield quantity.name, quantity.value(term), math.sqrt(variance)


def _against_the_board(multiple: float, half_share: float) -> str | None:
    if not 1 / _MOST_MISJUDGED < multiple < _MOST_MISJUDGED:
        return f"It comes to {multiple:.2g} times the board's own figure, so check the board's calibration"
    return (
        f"Its interval is ±{half_share:.0%}, so the twin keeps the board's figure" if half_share > _SURE_SHARE else None
    )
