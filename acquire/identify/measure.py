"""From a solution to the scorecard's terms: each with its interval, or refused."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from acquire.identify.covariance import Covariance
from acquire.identify.ripple_map import waves_at
from acquire.identify.search import Solution
from acquire.identify.setting import Setting
from acquire.model.term import Quantity, Term
from acquire.model.terms import known_terms
from acquire.model.terms.breakaway import Breakaway
from acquire.plan.station import GRAVITY_M_S2, Load
from acquire.plan.tape import Floats
from acquire.twin.measurement import Measurement, is_torque
from acquire.uncertainty.estimate import EXACTLY_ONE, Estimate, TermSpec, too_loose

_METHOD = "least replay error over the training runs; blocks and runs resampled"
_MOST_MISJUDGED = 2.0  # A board errs by a third or so. The least slip of a unit, pounds for kilograms, is 2.2.
_NO_HELP = "It does not help on training runs that are left out, so the twin has none"
_NO_SCALE = (
    "Torques are the board's own estimate, which can be off by a third, and that error is outside every interval"
)
_RIPPLE = Quantity("ripple", "N·m", "the RMS of a map of the rotor's angle", lambda _: math.nan)
_SEEN_PARTS = 8
_LASTING_RAD_S = 0.3
_LEAST_MODEL_ERROR = 0.007  # The twin's own steps in time, and its board's model, are no truer than this.


_RIGHT_LOAD = (
    "give mass_kg in kilograms and arm_m in metres in the station's file, and score the same runs again. "
    "If both are right, check frame.output_per_board and the motor's calibration"
)
_RIGHT_FLAGS = "import the logs again, with --mass-kg in kilograms, --arm-m in metres, and the gains at the joint"


class Basis(NamedTuple):
    """What a figure's interval rests on, so that it can be foreseen how more data would narrow it."""

    term: type[Term]
    covariance: Covariance
    slope: Floats
    estimate: Estimate  # As it is reported.
    unit: float = 1.0  # Of that, for one of the slope's.

    def half_width_with(self, share_left: float) -> float:
        """If this much were left of the variance that data can take away."""
        taken = (self.covariance.estimate(0.0, self.slope).sd * self.unit) ** 2 * (1 - share_left)
        return dataclasses.replace(self.estimate, sd=math.sqrt(max(self.estimate.sd**2 - taken, 0.0))).half_width


def specs(setting: Setting) -> dict[str, TermSpec]:
    """With no remedies for the fitted terms: those are planned afterwards."""
    found = {
        quantity.name: TermSpec(quantity.unit, f"{quantity.meaning}: {_METHOD}", "")
        for name, term in known_terms().items()
        for quantity in ((_RIPPLE,) if name == "ripple" else term.quantities)
        if name in setting.tried
    }
    weigh = "import logs with a known mass, and give --mass-kg and --arm-m"
    if setting.can_id:
        weigh = f"mount a known mass, set mass_kg and arm_m under [load], and run: {_everything(setting)}"
    method = "the known mass × g × arm, over the gravity that the board saw"
    is_weighed = setting.load.mass_kg or "weight" in setting.declared
    return found | {"torque_scale": TermSpec("1", method, "" if is_weighed else weigh)}


def _everything(setting: Setting) -> str:
    if not setting.can_id:
        return "import a log that has its commands, with --role train"
    return f"acquire campaign characterise --can-id {setting.can_id}"


def without_training(setting: Setting) -> dict[str, Measurement]:
    remedy = _everything(setting)
    terms = {
        name: dataclasses.replace(spec, remedy=remedy).not_run("There is no usable training run")
        for name, spec in specs(setting).items()
    }
    return terms | {"torque_scale": specs(setting)["torque_scale"].not_run(_NO_SCALE)}


class Measuring:
    """`terms` are in true torque, if `torque_scale` could be measured. `scale` is that, or one."""

    def __init__(self, solution: Solution, setting: Setting) -> None:
        self._solution, self._space, self._specs = solution, solution.problem.space, specs(setting)
        self.scale = EXACTLY_ONE
        self.bases: dict[str, Basis] = {}
        tried = [term for name, term in known_terms().items() if name in setting.tried]
        self.terms = {"torque_scale": self._torque_scale(setting.load)}
        for term in tried:
            for quantity in term.quantities:
                self.terms[quantity.name] = self._measured(term, quantity)
        if "ripple" in setting.tried:
            self.terms["ripple"] = self._ripple()
        for term in (term for term in tried if term.name not in solution.chosen):
            for name in (quantity.name for quantity in term.quantities):
                self.terms[name] = dataclasses.replace(self.terms[name], details={"absent": True})

    def refuse_all(self, objection: str) -> None:
        self.scale, self.bases = EXACTLY_ONE, {}
        self.terms = {
            name: term if term.status == "not_run" else self._specs[name].refused(objection)
            for name, term in self.terms.items()
        }

    def _term_at(self, name: str, scaled: Floats) -> Term:
        return next(self._space.terms(scaled, {name}))

    def _estimate(self, name: str, value_at: Callable[[Floats], float]) -> Basis:
        """Where the term is not in the twin, this is what it would come to if it were."""
        solution = self._solution
        covariance = solution.covariances[name]
        scaled = solution.scaled_parameters if name in solution.chosen else covariance.freed
        value = value_at(scaled)
        slope = covariance.slope(value_at, scaled, self._space.indices({name}))
        estimate = (
            self._with_model_error(covariance, value, slope)
            if name in solution.chosen
            else covariance.estimate(value, slope)
        )
        return Basis(known_terms()[name], covariance, slope, estimate)

    def _with_model_error(self, covariance: Covariance, value: float, slope: Floats) -> Estimate:
        """Resampling sees only noise. Other defensible fits show some of what the model lacks."""
        moves = [
            slope @ (other - self._solution.scaled_parameters)[covariance.dimensions]
            for other in self._solution.other_fits
        ]
        return covariance.estimate(value, slope).widened(0.5 * float(np.abs(moves).max()), _LEAST_MODEL_ERROR * value)

    def _measured(self, term: type[Term], quantity: Quantity) -> Measurement:
        solution, spec, name = self._solution, self._specs[quantity.name], term.name
        if name not in solution.covariances:
            return spec.refused(_NO_HELP)
        is_first, is_chosen = quantity is term.quantities[0], name in solution.chosen
        fitted = self._term_at(name, solution.scaled_parameters)
        if not is_chosen and term.rival in solution.chosen:
            return spec.refused(f"The pull is that of {term.rival}, and this adds nothing")
        if not is_chosen and not (
            is_first and not (term.needs or term.is_learned) and math.isfinite(quantity.value(fitted))
        ):
            return spec.refused(_NO_HELP)
        with np.errstate(all="ignore"):
            basis = self._estimate(name, lambda scaled: quantity.value(self._term_at(name, scaled)))
        estimate, unit = basis.estimate, 1.0
        if name == "coulomb" and "breakaway" in solution.chosen:
            breakaway = self._term_at("breakaway", solution.scaled_parameters)
            assert isinstance(breakaway, Breakaway)
            # One that fades as slowly as it can may be sliding friction that falls with speed.
            is_lasting = breakaway.fading_rad_s > _LASTING_RAD_S * min(1.0, solution.sizes.speed_rad_s)
            estimate = estimate.widened(is_lasting * breakaway.extra_nm / 2)
        if is_torque(quantity.unit):
            # The known weight is what the scale comes from, so the scale's uncertainty is gravity's own.
            is_scale = name == ("weight" if "weight" in solution.chosen else "gravity")
            estimate = estimate.times(dataclasses.replace(self.scale, sd=0.0) if is_scale else self.scale)
            unit = self.scale.value
        if math.isfinite(estimate.half_width) and np.isfinite(basis.slope).all():
            self.bases[quantity.name] = basis._replace(estimate=estimate, unit=unit)
        if not is_chosen:
            return spec.answer(estimate, _NO_HELP)
        details = fitted.with_torques_times(self.scale.value).details() if is_first else {}
        return spec.answer(estimate, self._objection(term, quantity, estimate), **details)

    def _objection(self, term: type[Term], quantity: Quantity, estimate: Estimate) -> str | None:
        first = term.quantities[0].name
        if term.name in self._solution.confused:
            return f"These runs cannot tell {term.name} from {term.rival}, so the twin keeps their sum"
        if quantity.name != first and not self.terms[first].measured:
            return f"{first.capitalize()} was refused"
        if quantity.is_angle:
            return None
        fitted = self._solution.problem.actuator(self._solution.scaled_parameters, self._solution.chosen).by_name
        if objection := fitted[term.name].objection(fitted, self._solution.sizes):
            return objection
        return too_loose(dataclasses.replace(estimate, value=abs(estimate.value)) if quantity.signed else estimate)

    def _torque_scale(self, load: Load) -> Measurement:
        spec, counted_in = self._specs["torque_scale"], self._solution.problem.controller.torque_unit
        if "weight" in self._solution.chosen:
            term, true_nm, given = known_terms()["weight"], 1.0, "The known load"
        elif load.mass_kg and load.arm_m:
            term, true_nm = known_terms()["gravity"], load.mass_kg * GRAVITY_M_S2 * load.arm_m
            given = f"load.mass_kg = {load.mass_kg:g} at load.arm_m = {load.arm_m:g}"
        else:
            return spec.not_run(_NO_SCALE)
        level = term.quantities[0]
        if not (seen_nm := self._measured(term, level).measured):
            return spec.refused(f"{term.name.capitalize()} was refused. {_NO_SCALE}")
        seen = self._estimate(term.name, lambda scaled: level.value(self._term_at(term.name, scaled))).estimate
        ratio = true_nm / seen_nm
        scale = Estimate(ratio, ratio * seen.sd / seen_nm, seen.dof)
        if counted_in != "N·m":
            spec = dataclasses.replace(spec, unit=f"N·m/{counted_in}")
        if counted_in != "N·m" or 1 / _MOST_MISJUDGED <= ratio <= _MOST_MISJUDGED:
            self.scale = scale
            return spec.answer(scale)
        return dataclasses.replace(spec, remedy=_RIGHT_LOAD if load.mass_kg else _RIGHT_FLAGS).answer(
            scale,
            f"{given} would pull {ratio:.4g} times the "
            f"{seen_nm:.3g} N·m that the board saw, and no board misjudges its torque that much",
        )

    def _ripple(self) -> Measurement:
        """Its RMS over the angles that were visited. Where that is part of a turn, the rest may differ."""
        solution, space, spec = self._solution, self._space, self._specs["ripple"]
        if not space.waves:
            return spec.refused("The motion is too fast, or the encoder too coarse, to show any harmonic")
        if "ripple" not in solution.chosen:
            return spec.refused(_NO_HELP)
        covariance, (low_rad, high_rad) = solution.covariances["ripple"], solution.problem.rotor_span_rad
        share_seen = min(1.0, (high_rad - low_rad) / math.tau)
        waves_nm = space.wave_nm * waves_at(low_rad + np.linspace(0, share_seen * math.tau, 1024, False), space.waves)
        seen_nm = waves_nm @ solution.scaled_parameters[space.ripple]
        # Waves that the runs barely show are held near zero in the map, and yet are there.
        held_back = np.sum((covariance.by_prior[:, -space.waves :] @ waves_nm.T) ** 2) / len(seen_nm)
        mapped_nm, rms_nm = math.sqrt(np.mean(seen_nm**2)), math.sqrt(np.mean(seen_nm**2) + held_back)
        slope = np.pad(seen_nm @ waves_nm / (len(seen_nm) * rms_nm), (len(covariance.dimensions) - space.waves, 0))
        parts = np.mean(seen_nm.reshape(_SEEN_PARTS, -1) ** 2, axis=1)
        unseen_nm = parts.std(ddof=1) * math.sqrt((1 - share_seen) / _SEEN_PARTS) / (2 * rms_nm)
        estimate = (
            self._with_model_error(covariance, rms_nm, slope).widened(unseen_nm, rms_nm - mapped_nm).times(self.scale)
        )
        self.bases["ripple"] = Basis(known_terms()["ripple"], covariance, slope, estimate, self.scale.value)
        ripple = solution.problem.ripple(solution.scaled_parameters).with_torques_times(self.scale.value)
        return spec.answer(estimate, too_loose(estimate), **ripple.details())
