"""From the fit to the plateaus to terms: each with its interval, or refused."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from acquire.analysis.fit import remedies, sliding
from acquire.analysis.fit.harmonics import HIGHEST_ORDERS, bumpiness_nm, unaliased
from acquire.analysis.fit.plateaus import SETTLING_S, Plateau, travel_rad
from acquire.analysis.fit.signals import OTHER_WINDOWS
from acquire.analysis.fit.sliding import SlidingFit, SlidingModel, fit_sliding
from acquire.analysis.terms import EXACTLY_ONE, Estimate, Measurement, TermSpec, moves_with_window, too_loose
from acquire.analysis.twin.scene import GRAVITY_M_S2
from acquire.plan.station import Station
from acquire.plan.tape import Floats

_LEAST_GRAVITY_TRAVEL_RAD = 0.5
_HIDDEN_SHARE = 0.8
_MOST_MISJUDGED = 2.0  # A board errs by a third or so. The least slip of a unit, pounds for kilograms, is 2.2.
_FROM_PLATEAUS = f"plateau rows {SETTLING_S:g} s after each change of speed, without stick-slip; block bootstrap"
_NO_SCALE = (
    "Torques are the board's own estimate, which can be off by a third, and that error is outside every interval"
)


def specs(station: Station) -> dict[str, TermSpec]:
    gravity, speeds = remedies.more_gravity(station), remedies.more_speeds(station)
    weigh = f"mount a known mass, set mass_kg and arm_m under [load], and run: {remedies.everything(station)}"
    return {
        "gravity": TermSpec("N·m", f"size of the sine of the angle, on {_FROM_PLATEAUS}", gravity),
        "gravity_bottom": TermSpec("rad", f"phase of the sine of the angle, on {_FROM_PLATEAUS}", gravity),
        "coulomb": TermSpec("N·m", f"a straight line of friction against speed, at zero, on {_FROM_PLATEAUS}", speeds),
        "viscous": TermSpec("N·m·s/rad", f"rise of friction with speed, on {_FROM_PLATEAUS}", speeds),
        "weakening": TermSpec("N·m·s/rad", f"fall of friction with speed, on {_FROM_PLATEAUS}", speeds),
        "ripple": TermSpec(
            "N·m", f"RMS of the harmonics of the rotor angle, on {_FROM_PLATEAUS}", remedies.more_ripple(station)
        ),
        "torque_scale": TermSpec(
            "1",
            "the known mass × g × arm, over the gravity that the board saw",
            gravity if station.load.mass_kg else weigh,
        ),
    }


def unanswered(station: Station, *, stick_slip: bool) -> dict[str, Measurement]:
    """Where no plateau can be used."""
    terms = {}
    for name, spec in specs(station).items():
        if name == "torque_scale":
            terms[name] = spec.not_run(_NO_SCALE)
        elif stick_slip:
            spec = dataclasses.replace(spec, remedy=remedies.smoother_sliding(station))
            terms[name] = spec.refused("The shaft sticks and slips on every plateau, which reads high")
        else:
            kind = "gravity" if name.startswith("gravity") else "friction"
            spec = dataclasses.replace(spec, remedy=remedies.first_run(kind, station))
            terms[name] = spec.not_run(f"There is no usable {kind} run, or it has no plateau")
    return terms


@dataclass(frozen=True)
class Ripple:
    orders: list[int]
    highest_order: int
    output_per_rotor: float

    @property
    def cycles_per_turn(self) -> tuple[float, ...]:
        return tuple(order / self.output_per_rotor for order in self.orders)


class SlidingTerms:
    """`terms` are in true torque, if `torque_scale` could be measured. `scale` is that, or one."""

    def __init__(
        self, plateaus: Sequence[Plateau], ripple: Ripple, inertia: Estimate, station: Station, *, swept: bool
    ) -> None:
        self._plateaus, self._inertia, self._station = plateaus, inertia, station
        self._ask = specs(station)
        self._model = SlidingModel(ripple.cycles_per_turn, inertia.value)
        self._fits = self._fitted(plateaus)
        self._bumpiness_nm = bumpiness_nm(plateaus, ripple.output_per_rotor, inertia.value)
        self.scale = EXACTLY_ONE
        self.terms = self._gravity(swept=swept)
        self.terms |= self._friction() | {"ripple": self._ripple(ripple)}

    def _fitted(self, plateaus: Sequence[Plateau]) -> list[SlidingFit]:
        others = (dataclasses.replace(self._model, stretch=stretch) for stretch in OTHER_WINDOWS)
        return [fit_sliding(plateaus, self._model), *(fit_sliding(plateaus, each, resample=False) for each in others)]

    def _judged(
        self, quantity: Callable[[Floats], float], fits: Sequence[SlidingFit], doubt: float = 0.0
    ) -> tuple[Estimate, str | None]:
        estimate = fits[0].estimate(quantity, self._inertia.sd).widened(doubt)
        moves = moves_with_window(estimate.value, (quantity(fit.values) for fit in fits[1:]))
        return estimate.times(self.scale), too_loose(estimate.times(self.scale)) or moves

    def _gravity(self, *, swept: bool) -> dict[str, Measurement]:
        load, ask = self._station.load, self._ask
        range_rad, hidden_nm = travel_rad(self._plateaus), _HIDDEN_SHARE * (self._bumpiness_nm or 0.0)
        gravity, objection = self._judged(sliding.gravity_nm, self._fits, hidden_nm / (range_rad / math.sqrt(12)))
        if range_rad < _LEAST_GRAVITY_TRAVEL_RAD:
            objection = f"The fit is ill-conditioned: over {range_rad:.2f} rad, gravity looks like any steady torque"
        if objection and not swept:
            lacking = unanswered(self._station, stick_slip=False)
            return {name: lacking[name] for name in ("gravity", "gravity_bottom", "torque_scale")}
        scale_term = ask["torque_scale"].not_run(_NO_SCALE)
        if load.mass_kg and load.arm_m and objection:
            scale_term = ask["torque_scale"].refused(f"Gravity was refused. {_NO_SCALE}")
        elif load.mass_kg and load.arm_m:
            ratio = load.mass_kg * GRAVITY_M_S2 * load.arm_m / gravity.value
            scale = Estimate(ratio, ratio * gravity.sd / gravity.value, gravity.dof)
            if 1 / _MOST_MISJUDGED <= ratio <= _MOST_MISJUDGED:
                self.scale, scale_term = scale, ask["torque_scale"].answer(scale)
                gravity = gravity.times(Estimate(ratio, 0.0, math.inf))
            else:
                scale_term = dataclasses.replace(ask["torque_scale"], remedy=remedies.RIGHT_LOAD).answer(
                    scale,
                    f"load.mass_kg = {load.mass_kg:g} at load.arm_m = {load.arm_m:g} would pull {ratio:.4g} times the "
                    f"{gravity.value:.3g} N·m that the board saw, and no board misjudges its torque that much",
                )
        bottom_rad = sliding.gravity_bottom_rad(self._fits[0].values)

        def near_bottom_rad(values: Floats) -> float:
            return bottom_rad + math.remainder(sliding.gravity_bottom_rad(values) - bottom_rad, math.tau)

        bottom = self._fits[0].estimate(near_bottom_rad, self._inertia.sd)
        bottom = bottom.widened(hidden_nm / max(sliding.gravity_nm(self._fits[0].values), 1e-12))
        return {
            "gravity": ask["gravity"].answer(gravity, objection),
            "gravity_bottom": ask["gravity_bottom"].answer(bottom, objection and "Gravity was refused"),
            "torque_scale": scale_term,
        }

    def _friction(self) -> dict[str, Measurement]:
        ask = self._ask
        coulomb, objection = self._judged(lambda values: values[sliding.COULOMB], self._fits)
        if not sliding.has_several_speeds(self._plateaus):
            one_speed = "It rests on one speed"
            slopes = {name: ask[name].refused(one_speed) for name in ("viscous", "weakening")}
            return {"coulomb": ask["coulomb"].answer(coulomb, one_speed), **slopes}
        rise, against_rise = self._judged(lambda values: values[sliding.VISCOUS], self._fits)
        fall, against_fall = self._judged(lambda values: -values[sliding.VISCOUS], self._fits)
        viscous = ask["viscous"].answer(rise, against_rise)
        top_rad_s = max(abs(each.cmd_rad_s) for each in self._plateaus)
        weakening = ask["weakening"].answer(fall, against_fall, until_rad_s=top_rad_s)
        if fall.value > fall.half_width:
            viscous = dataclasses.replace(ask["viscous"], remedy="").refused("Friction falls with speed")
        elif rise.value > rise.half_width:
            weakening = dataclasses.replace(ask["weakening"], remedy="").refused("Friction rises with speed")
        return {"coulomb": ask["coulomb"].answer(coulomb, objection), "viscous": viscous, "weakening": weakening}

    def _ripple(self, ripple: Ripple) -> Measurement:
        spec = self._ask["ripple"]
        slow = unaliased(self._plateaus, ripple.highest_order / ripple.output_per_rotor)
        if not slow:
            return spec.refused(f"Every plateau is fast enough to alias harmonic {HIGHEST_ORDERS[0]}")
        if not ripple.orders:
            return spec.refused("No harmonic stands out of the noise within this travel")
        fits = self._fits if len(slow) == len(self._plateaus) else self._fitted(slow)
        harmonics = [
            {"order": order, "amplitude_nm": amplitude_nm * self.scale.value, "phase_rad": phase_rad}
            for order, (_, amplitude_nm, phase_rad) in zip(
                ripple.orders, fits[0].mechanics(self._inertia.value).ripple, strict=True
            )
        ]
        # Over a short travel, harmonics can cancel each other and gravity, and add up to more than there is to see.
        unseen_nm = max(0.0, sliding.ripple_rms_nm(fits[0].values) - (self._bumpiness_nm or math.inf))
        estimate, objection = self._judged(sliding.ripple_rms_nm, fits, unseen_nm)
        return spec.answer(estimate, objection, harmonics=harmonics, highest_order=ripple.highest_order)
