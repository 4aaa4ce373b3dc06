"""One motor's twin and its terms, from its training logs."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acquire.analysis.fit.fit import Solution, fit
from acquire.analysis.fit.lag import lag_term
from acquire.analysis.fit.measure import Basis, Measuring, without_training
from acquire.analysis.fit.setting import Setting
from acquire.analysis.fit.signals import Signals, even_signals
from acquire.analysis.fit.start import inertia_from_gains, rough_sizes
from acquire.analysis.fit.structure import structure_notes
from acquire.analysis.terms import EXACTLY_ONE, Estimate, Measurement
from acquire.analysis.twin.replay import Replayed
from acquire.logs.log import Log
from acquire.model.actuator import Actuator
from acquire.model.term import Term
from acquire.model.terms import known_terms
from acquire.model.terms.inertia import Inertia

_MOST_UNEXPLAINED = 0.9  # Of the tracking error.
_UNEXPLAINED = "The twin follows these runs no better than their commands do, as when the encoder is too coarse"


@dataclass(frozen=True, eq=False)
class Fit:
    """The actuator is the best predictor, and so has terms whose own values are refused."""

    actuator: Actuator | None  # With no run to replay, there is none.
    terms: dict[str, Measurement]
    torque_scale: Estimate = EXACTLY_ONE
    notes: tuple[str, ...] = ()
    solution: Solution | None = None
    bases: dict[str, Basis] = field(default_factory=dict)

    @property
    def trained_on(self) -> list[str]:
        return [each.log.name for each in self.solution.problem.residuals] if self.solution else []

    def covariance(self) -> dict[str, Any]:
        """Of the twin's parameters as the board counts torque, but for the ripple's, with every other term free."""
        if not self.solution:
            return {"parameters": [], "matrix": [], "bounds": []}
        space, places, doubt = self.solution.problem.space, self.solution.places, self.solution.doubts["inertia"]
        indices = np.intersect1d(space.indices(self.solution.chosen - {"ripple"}), doubt.axes)
        at = np.searchsorted(doubt.axes, indices)
        slopes = np.array([space.axes[index].slope(places[index]) for index in indices])
        names = [f"{space.axes[index].term}.{space.axes[index].field}" for index in indices]
        return {
            "parameters": names,
            "matrix": doubt.covariance()[np.ix_(at, at)] * np.outer(slopes, slopes),
            "bounds": [(space.axes[index].parameter.low, space.axes[index].parameter.high) for index in indices],
        }


def unfitted(setting: Setting, log: Log | None, known: Collection[Term] = ()) -> Fit:
    """With no training run, a twin is an inertia that suits the gains, and what is known by other means."""
    needed = [known_terms()[term.needs]() for term in known if term.needs]
    actuator = Actuator(log.controller, (Inertia(inertia_from_gains(log)), *needed, *known)) if log else None
    return Fit(actuator, without_training(setting) | _lag([], setting))


def identify(
    logs: Sequence[Log],
    setting: Setting,
    known: Collection[Term] = (),
    on_progress: Callable[[str], None] = lambda _: None,
) -> Fit:
    signals = [even_signals(log) for log in logs]
    sizes, delay_s = rough_sizes(logs, signals)
    solution = fit(logs, signals, sizes, setting, known, on_progress)
    problem, measuring = solution.problem, Measuring(solution, setting)

    actuator, ripple = problem.actuator(solution.places, solution.chosen), problem.ripple(solution.places)
    replays = problem.for_each(lambda each: each.replay(actuator, each.push(ripple)))
    notes = structure_notes(problem, replays)
    if not _explains_the_motion(logs, replays):
        measuring.refuse_all(_UNEXPLAINED)
    if "ripple" in solution.chosen:
        actuator = dataclasses.replace(actuator, terms=(*actuator.terms, ripple))
    if measuring.terms["torque_scale"].measured:
        actuator = actuator.in_true_torque(measuring.scale.value)

    terms = measuring.terms | _lag(signals, setting)
    terms["inertia"] = dataclasses.replace(terms["inertia"], details={"regression_delay_s": delay_s})
    return Fit(actuator, terms, measuring.scale, tuple(notes), solution, measuring.bases)


def _lag(signals: Sequence[Signals], setting: Setting) -> dict[str, Measurement]:
    return {"lag": lag_term(signals, setting.can_id)} if setting.can_id else {}


def _explains_the_motion(logs: Sequence[Log], replays: Sequence[Replayed]) -> bool:
    """If not, the fit has no minimum to speak of, and its slopes give no intervals."""
    misses = np.hstack(
        [
            (np.array([each.position_rad, log.commands.position_rad]) - log.position_rad)[:, log.scored]
            for log, each in zip(logs, replays, strict=True)
        ]
    )
    twin, commanded = np.sum(misses[:, np.isfinite(misses[1])] ** 2, axis=1)
    return bool(twin <= _MOST_UNEXPLAINED**2 * commanded)
