"""One motor's twin and its terms, from its training logs."""

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from acquire.backends.replay import Replayed
from acquire.backends.warming import warmed
from acquire.data.log import Log
from acquire.data.signals import Signals, even_signals
from acquire.identify.electrical.terms import electrical_terms
from acquire.identify.lag import lag_term
from acquire.identify.measure import Basis, Measuring, without_training
from acquire.identify.search import Solution, search
from acquire.identify.setting import Setting
from acquire.identify.start import inertia_from_gains, start_of
from acquire.identify.structure import structure_notes
from acquire.model.actuator import Actuator
from acquire.model.term import Term
from acquire.model.terms import known_terms
from acquire.model.terms.gain_error import GainError
from acquire.model.terms.inertia import Inertia
from acquire.twin.measurement import Measurement, Objection
from acquire.twin.schema import ParameterCovariance, SavedActuator
from acquire.uncertainty.estimate import EXACTLY_ONE, Estimate

_MOST_UNEXPLAINED = 0.9  # Of the tracking error.
_UNEXPLAINED = Objection(
    "The twin follows its training runs no better than their commands do",
    "Check the gains, and any feedforward. Train on faster motion, or at softer gains if the encoder is coarse.",
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """The actuator is the best predictor, and so has terms whose own values are refused."""

    actuator: SavedActuator | None  # With no run to replay, there is none.
    terms: dict[str, Measurement]
    covariance: ParameterCovariance = field(default_factory=ParameterCovariance)
    torque_scale: Estimate = EXACTLY_ONE
    notes: tuple[str, ...] = ()
    objection: Objection | None = None
    trained_on: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class FreshFit(Fit):
    """One that was made in this process, and so can foresee what more runs would give."""

    solution: Solution
    bases: dict[str, Basis]


def _covariance(solution: Solution) -> ParameterCovariance:
    space, whole = solution.problem.space, solution.covariances["inertia"]
    indices = np.intersect1d(space.indices(solution.chosen - {"ripple"}), whole.dimensions)
    at, dimensions = np.searchsorted(whole.dimensions, indices), [space.dimensions[index] for index in indices]
    slopes = [space.dimensions[index].slope(solution.scaled_parameters[index]) for index in indices]
    return ParameterCovariance(
        [f"{dimension.term}.{dimension.field}" for dimension in dimensions],
        (whole.matrix()[np.ix_(at, at)] * np.outer(slopes, slopes)).tolist(),
        [(dimension.parameter.low, dimension.parameter.high) for dimension in dimensions],
    )


def unfitted(setting: Setting, log: Log | None, known: Collection[Term] = ()) -> Fit:
    """With no training run, a twin is an inertia that suits the gains, and what is known by other means."""
    needed = [known_terms()[term.needs]() for term in known if term.needs]
    actuator = Actuator(log.controller, (Inertia(inertia_from_gains(log)), *needed, *known)) if log else None
    terms = without_training(setting) | _lag([], setting) | electrical_terms([], setting.can_id).figures
    return Fit(actuator=actuator, terms=terms)


def identify(
    logs: Sequence[Log],
    setting: Setting,
    known: Collection[Term] = (),
    on_progress: Callable[[str, float], None] = lambda *_: None,
) -> FreshFit:
    on_progress("fitting the winding and the supply", 0.0)
    electrical = electrical_terms(logs, setting.can_id)
    logs, known = warmed(logs, electrical.known), [*known, *electrical.known]
    setting = setting.with_more(electrical.to_try, electrical.declared)
    signals = [even_signals(log) for log in logs]
    start = start_of(logs, signals)
    solution = search(logs, signals, start, setting, known, on_progress)
    problem, measuring = solution.problem, Measuring(solution, setting)

    actuator, ripple = (
        problem.actuator(solution.scaled_parameters, solution.chosen),
        problem.ripple(solution.scaled_parameters),
    )
    replays = problem.for_each(lambda run: Replayed(*run.replays([actuator], ripple)[0]))
    notes = list(structure_notes(problem, replays))
    if confused := " from ".join(sorted(solution.confused)):
        notes.insert(0, f"The runs cannot tell {confused}. Both are refused, and the twin keeps their sum.")
    objection = _of_wrong_gains(solution.gain_error) or (None if _explains_the_motion(logs, replays) else _UNEXPLAINED)
    if objection:
        measuring.refuse_all(objection.finding)
    if "ripple" in solution.chosen:
        actuator = dataclasses.replace(actuator, terms=(*actuator.terms, ripple))
    if measuring.terms["torque_scale"].measured:
        actuator = actuator.in_true_torque(measuring.scale.value)

    terms = measuring.terms | _lag(signals, setting)
    terms |= {name: figure for name, figure in electrical.figures.items() if name not in terms}
    terms["inertia"] = dataclasses.replace(terms["inertia"], details={"regression_delay_s": start.delay_s})
    return FreshFit(
        actuator=actuator,
        terms=terms,
        covariance=_covariance(solution).beside(electrical.covariance),
        torque_scale=measuring.scale,
        notes=tuple(notes),
        objection=objection,
        trained_on=tuple(log.name for log in logs),
        solution=solution,
        bases=measuring.bases,
    )


def _of_wrong_gains(error: GainError | None) -> Objection | None:
    if not error:
        return None
    factors = f"{math.exp(error.kp_log):.2f} times the kp, and {math.exp(error.kd_log):.2f} times the kd"
    return Objection(
        f"The logs contradict their stated gains: they move as with {factors}",
        "Import them again with the gains that the joint really had, and with any feedforward and commanded velocity.",
    )


def _lag(signals: Sequence[Signals], setting: Setting) -> dict[str, Measurement]:
    return {"lag": lag_term(signals, setting.can_id)} if setting.can_id else {}


def _explains_the_motion(logs: Sequence[Log], replays: Sequence[Replayed]) -> bool:
    """If not, the fit has no minimum to speak of, and its slopes give no intervals."""
    misses = np.hstack(
        [
            (np.array([replayed.position_rad, log.commands.position_rad]) - log.position_rad)[:, log.scored]
            for log, replayed in zip(logs, replays, strict=True)
        ]
    )
    twin, commanded = np.sum(misses[:, np.isfinite(misses[1])] ** 2, axis=1)
    return bool(twin <= _MOST_UNEXPLAINED**2 * commanded)
