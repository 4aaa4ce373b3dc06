"""Each fitted figure with its interval, or with what the logs cannot tell it from."""

import collections
import dataclasses
import functools
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import scipy

from acquire.calibrate import unknowns as at
from acquire.calibrate.fit import RobotFit
from acquire.calibrate.links import PAIRS, Link
from acquire.plan.tape import Floats
from acquire.twin.measurement import Measurement, is_torque
from acquire.twin.reduced import Law
from acquire.uncertainty.estimate import Estimate, TermSpec, too_loose

_METHOD = "the balance of every joint's torques, through its closed loop"
_ALL_JOINTS = "move the joints fast, widely and each in its own way, as --plan does."
_BENCH = "put the motor on a bench, and give its twin with --twin."
# Each figure's unit, its places in a joint's row, and the motion that would show it.
_OF_A_JOINT = {
    "armature": ("kg·m²", [at.ARMATURE], f"shake the joint that carries it while this one moves too, or {_BENCH}"),
    "damping": ("N·m·s/rad", [at.DAMPING], "sweep it at several speeds, up to its highest, with a lower kp."),
    "friction": ("N·m", [at.FRICTION], "sweep it both ways through a pose in which it carries no weight."),
    "load_friction": (
        "1",
        [at.LOAD_FRICTION, at.MOTOR_FRICTION],
        "sweep it both ways with its limb level, and again with it hanging.",
    ),
    "breakaway": ("N·m", [at.BREAKAWAY], "sweep it very slowly."),
    "bias": (
        "rad",
        [at.BIAS],
        "swing it while the joints beyond it swing too. A limb's last joint must be zeroed on a jig.",
    ),
}
_LINK_REMEDIES = {
    "mass": "give --total-mass-kg, or weigh the link and correct the drawing.",
    "centre": _ALL_JOINTS,
    "inertia": _ALL_JOINTS,
}
_LINK_UNITS = {"mass": "kg"} | {f"centre_{axis}": "m" for axis in "xyz"}
_LINK_UNITS |= {f"inertia_{'xyz'[one]}{'xyz'[other]}": "kg·m²" for one, other in zip(*PAIRS, strict=True)}
# What no log of positions shows, as standard deviations. A loop that reads its speed late seems to have less
# inertia, by kd times that lag, and one that acts late seems to have less damping, by kp times it.
_SPEED_LAG_S, _LOOP_LAG_S = 0.001, 0.0005
_FRICTION_SHAPE_SHARE, _LOAD_SHAPE = 0.04, 0.004  # Friction near rest has a shape that is not fitted.
_LEARNED_SHARE = 0.5  # Of the prior's spread, what may be left of a figure that counts as measured.
_TIED = 0.4  # A correlation.
_MOST_MASS_FACTOR = 1.5
_MOST_NAMED = 4


def link_figures(link: Link) -> dict[str, float]:
    return dict(
        zip(_LINK_UNITS, map(float, np.r_[link.mass_kg, link.centre_m, link.inertia_kg_m2[PAIRS]]), strict=True)
    )


class Measuring:
    def __init__(self, fit: RobotFit, laws: Sequence[Law]) -> None:
        self._fit, self._laws, self._unknowns = fit, laws, fit.unknowns
        self._slopes, self._matrix, robot = fit.unknowns.slopes(fit.scaled), fit.covariance.matrix(), fit.unknowns.robot
        self._owners: dict[int, tuple[str, str]] = {self._unknowns.delay_at: ("delay", "the commands")}
        for joint, name in enumerate(robot.joints):
            for figure, (_, places, _) in _OF_A_JOINT.items():
                self._owners |= {self._unknowns.of_joint(joint, place): (figure, name) for place in places}
        for body in fit.figures.links:
            owners = ((figure.partition("_")[0], f"the link {robot.name_of(body)}") for figure in _LINK_UNITS)
            self._owners |= zip(self._unknowns.of_link(body), owners, strict=True)

    @functools.cached_property
    def doubt(self) -> str | None:
        """Gains that are too high by some factor make everything seem that much heavier, and fit just as well."""
        links = self._unknowns.robot.links
        factor = statistics.fmean(
            self._fit.figures.links[body].mass_kg / self._unknowns.drawn[body].mass_kg for body in links
        )
        is_far = not 1 / _MOST_MASS_FACTOR < factor < _MOST_MASS_FACTOR
        return (
            f"The links come out {factor:.2g} times as heavy as drawn, as if the gains were wrong" if is_far else None
        )

    def delay(self) -> Measurement:
        slope = self._slopes[self._unknowns.delay_at]
        estimate = self._fit.covariance.estimate(self._fit.figures.delay_s, slope).widened(_LOOP_LAG_S)
        return self._answer(TermSpec("s", _METHOD, _ALL_JOINTS), estimate, slope, _unlearned(estimate, slope))

    def joint(self, joint: int) -> dict[str, Measurement]:
        law, own, terms = self._laws[joint], self._fit.figures.joints[joint], {}
        unseen = {
            "armature": law.kd_nm_s_rad * _SPEED_LAG_S,
            "damping": law.kp_nm_rad * _LOOP_LAG_S,
            "friction": _FRICTION_SHAPE_SHARE * own[at.FRICTION],
            "load_friction": _LOAD_SHAPE,
            "breakaway": 0.3 * own[at.BREAKAWAY],
        }
        for name, (unit, places, remedy) in _OF_A_JOINT.items():
            slope = self._slopes[[self._unknowns.of_joint(joint, place) for place in places]].sum(axis=0)
            fitted = self._fit.covariance.estimate(float(own[places].sum()), slope)
            estimate = fitted.widened(unseen.get(name, 0.0))
            objection = _unlearned(estimate, slope) if name == "bias" else too_loose(estimate)
            is_the_lag = name in ("armature", "damping") and unseen[name] > fitted.sd
            spec = TermSpec(unit, _METHOD, f"log it with lower gains, or {_BENCH}" if is_the_lag else remedy)
            terms[name] = self._answer(spec, estimate, slope, objection, ("lag", "its loop") if is_the_lag else None)
        return terms

    def link(self, body: int) -> dict[str, Measurement]:
        places, drawn, terms = self._unknowns.of_link(body), self._unknowns.drawn[body], {}
        slopes = np.zeros((len(places), self._unknowns.size))
        slopes[:, places] = scipy.optimize.approx_fprime(
            self._fit.scaled[places], lambda own: np.array([*link_figures(drawn.changed(own)).values()]), 1e-6
        )
        for (name, value), slope in zip(link_figures(self._fit.figures.links[body]).items(), slopes, strict=True):
            estimate = self._fit.covariance.estimate(value, slope)
            spec = TermSpec(_LINK_UNITS[name], _METHOD, _LINK_REMEDIES[name.partition("_")[0]])
            terms[name] = self._answer(spec, estimate, slope, _unlearned(estimate, slope))
        return terms

    def _answer(
        self,
        spec: TermSpec,
        estimate: Estimate,
        slope: Floats,
        objection: str | None,
        rival: tuple[str, str] | None = None,
    ) -> Measurement:
        if self.doubt and is_torque(spec.unit):
            return dataclasses.replace(
                spec, remedy="check the gains, or weigh the links and correct the drawing."
            ).answer(estimate, self.doubt)
        if not objection or not (rival := rival or self._rival(slope)):
            return spec.answer(estimate, objection)
        words = f"{objection}, since the logs cannot tell it from the {rival[0].replace('_', ' ')} of {rival[1]}"
        return spec.answer(estimate, words, confused_with={"figure": rival[0], "of": rival[1]})

    def _rival(self, slope: Floats) -> tuple[str, str] | None:
        """The figure of another kind or another owner that trades most against this one."""
        ties = np.abs(self._matrix @ slope) / np.sqrt(np.diag(self._matrix) * (slope @ self._matrix @ slope) + 1e-300)
        own = {self._owners[place] for place in np.flatnonzero(slope).tolist()}
        tie, rival = max(
            (tie * (self._owners[place] not in own), self._owners[place]) for place, tie in enumerate(ties)
        )
        return rival if tie > _TIED else None


def _unlearned(estimate: Estimate, slope: Floats) -> str | None:
    return None if estimate.sd < _LEARNED_SHARE * np.linalg.norm(slope) else "It rests mostly on the drawing"


def undetermined(owners: Iterable[tuple[str, Mapping[str, Measurement]]]) -> Iterator[str]:
    """A sentence for each kind of figure that was refused, with what would settle it."""
    groups: dict[tuple[str, str | None], dict[str, set[str]]] = collections.defaultdict(
        lambda: collections.defaultdict(set)
    )
    for owner, terms in owners:
        for name, term in terms.items():
            if term.status == "refused" and name != "breakaway":
                kind = name.partition("_")[0] if name in _LINK_UNITS else name
                groups[kind, term.advice][owner] |= set(
                    filter(None, [term.details.get("confused_with", {}).get("figure")])
                )
    for (kind, advice), rivals in groups.items():
        names = ", ".join(list(rivals)[:_MOST_NAMED]) + (
            f" and {len(rivals) - _MOST_NAMED} more" if len(rivals) > _MOST_NAMED else ""
        )
        others = " or ".join(
            sorted({f"another {rival}" if rival == kind else rival for own in rivals.values() for rival in own})
        )
        finding = f"cannot tell it from {others}" if others else "say too little of it"
        yield f"{kind.capitalize().replace('_', ' ')} of {names}: the logs {finding.replace('_', ' ')}. {advice}"
