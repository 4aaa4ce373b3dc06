"""Every term of one station. This is handed the training and hardstop runs, and never sees a held-out one."""

import math
from collections.abc import Sequence

from acquire.analysis.fit import remedies
from acquire.analysis.fit.chirp_regression import fit_chirp_regression
from acquire.analysis.fit.hard_stop import stop_terms
from acquire.analysis.fit.harmonics import choose_orders
from acquire.analysis.fit.inertia import Inertia, fit_inertia, inertia_from_gains
from acquire.analysis.fit.lag import lag_term
from acquire.analysis.fit.plateaus import find_plateaus
from acquire.analysis.fit.signals import even_signals
from acquire.analysis.fit.sliding import SlidingModel, fit_sliding
from acquire.analysis.fit.sliding_terms import Ripple, SlidingTerms, unanswered
from acquire.analysis.terms import EXACTLY_ONE, Estimate, Measurement, TermSpec, too_loose
from acquire.evidence.record import Record
from acquire.evidence.run import Run
from acquire.plan.station import Station

_ORDER = ("inertia", "coulomb", "viscous", "weakening", "gravity", "gravity_bottom", "ripple", "torque_scale", "lag")
_BY_REGRESSION = "regression on the chirps, with the delay refitted in each resample; block bootstrap"
_BY_REPLAY = "least replay error on the chirps; block bootstrap, widened by its distance from the regression"


def identify(training: Sequence[Run], hardstops: Sequence[Run], station: Station) -> dict[str, Measurement]:
    chirp_runs = [run for run in training if run.kind == "chirp"]
    chirps = [even_signals(run) for run in chirp_runs]
    found = find_plateaus([even_signals(run) for run in training if run.kind != "chirp"])
    plateaus = [each for each in found if not each.sticks_and_slips]
    output_per_rotor = station.output_per_rotor

    # The ripple needs a rough inertia, and the inertia needs the ripple.
    rough_kg_m2 = max(0.0, fit_chirp_regression(chirps, ()).inertia.value) if chirps else 0.0
    ripple = Ripple(*choose_orders(plateaus, output_per_rotor, rough_kg_m2) if plateaus else ([], 0), output_per_rotor)
    first_fit = fit_sliding(plateaus, SlidingModel(ripple.cycles_per_turn), resample=False) if plateaus else None
    twin_for = first_fit.mechanics if first_fit else None
    inertia = fit_inertia(chirp_runs, chirps, ripple.cycles_per_turn, twin_for) if chirps else None

    terms, scale = unanswered(station, stick_slip=bool(found)), EXACTLY_ONE
    if plateaus:
        swept = any(run.kind == "gravity" for run in training)
        sliding = SlidingTerms(plateaus, ripple, _to_subtract(inertia, training[-1].record), station, swept=swept)
        terms, scale = sliding.terms, sliding.scale
    terms |= {"inertia": _inertia_term(inertia, station, scale), "lag": lag_term(chirps, station.can_id)}
    return {name: terms[name] for name in _ORDER} | stop_terms(hardstops, station, scale)


def _to_subtract(inertia: Inertia | None, record: Record) -> Estimate:
    """With no chirp, the gains show how much the inertia could matter."""
    if inertia and math.isfinite(inertia.estimate.sd):
        return Estimate(max(0.0, inertia.estimate.value), inertia.estimate.sd, inertia.estimate.dof)
    return Estimate(0.0, inertia_from_gains(record), math.inf)


def _inertia_term(inertia: Inertia | None, station: Station, scale: Estimate) -> Measurement:
    if inertia is None:
        return TermSpec("kg·m²", _BY_REGRESSION, remedies.first_run("chirp", station)).not_run(
            "There is no usable chirp"
        )
    spec = TermSpec("kg·m²", _BY_REPLAY if inertia.by_replay else _BY_REGRESSION, remedies.harder_chirp(station))
    estimate = inertia.estimate.times(scale)
    return spec.answer(estimate, too_loose(estimate), inertia.objection, regression_delay_s=inertia.delay_s)
