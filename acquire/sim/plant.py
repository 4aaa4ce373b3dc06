"""A station's `[sim]` table as a plant, with what only a simulation has: wander, a stop, and outside forces."""

import dataclasses
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

from acquire.errors import BadInput
from acquire.model.joint import Joint
from acquire.model.plant import Plant
from acquire.model.term import Sizes, Stage, Term
from acquire.model.terms import known_terms
from acquire.model.terms.backlash import Backlash
from acquire.model.terms.breakaway import Breakaway
from acquire.model.terms.coulomb import Coulomb
from acquire.model.terms.delay import Delay
from acquire.model.terms.gear_stiffness import GearStiffness
from acquire.model.terms.gravity import Gravity
from acquire.model.terms.inertia import Inertia
from acquire.model.terms.ripple import TABLE_SIZE, Ripple
from acquire.model.terms.viscous import Viscous
from acquire.plan.station import LEAST_SIM_KG_M2, Sim
from acquire.plan.textfile import suggest

_WANDER_TIME_S = 0.5
_STOP_DAMPING_RATIO = 0.3
_OUTPUT_SHARE = 0.2  # Of the inertia, what lies behind the backlash.
_TEETH_DAMPING_RATIO = 0.7
_NOT_OF_A_BOARD = (
    "sag",
    "speed_filter",
    "weight",
    "gain_error",
    "setpoint_hold",
    "torque_hold",
    "slew_limit",
    "torque_delay",
)
_ANY_SIZES = Sizes(**{field.name: 1.0 for field in dataclasses.fields(Sizes)})


@dataclass
class _Stop(Term):
    name = "stop"

    at_rad: float
    side: float
    stiffness_nm_rad: float
    damping_nm_s_rad: float

    def step(self, joint: Joint, step_s: float) -> None:
        if (depth_rad := (joint.angle_rad - self.at_rad) * self.side) > 0.0:
            push_nm = self.stiffness_nm_rad * depth_rad + self.damping_nm_s_rad * joint.speed_rad_s * self.side
            joint.torque_nm -= self.side * max(0.0, push_nm)


def sim_terms(sim: Sim, output_per_rotor: float) -> list[Term]:
    """A table of `[sim.terms]` adds its term, or changes the one that the short keys give."""
    terms = {term.name: term for term in _of_short_keys(sim, output_per_rotor)}
    for name, fields in sim.terms.items():
        if name not in known_terms():
            raise BadInput(f"[sim.terms.{name}]: there is no such term. {suggest(name, known_terms())}")
        if name in _NOT_OF_A_BOARD:
            raise BadInput(f"[sim.terms.{name}]: only imported motors have this term. Remove the table.")
        term = terms.get(name) or (Ripple((), output_per_rotor) if name == Ripple.name else known_terms()[name]())
        for key, value in fields.items():
            if key not in vars(term):
                raise BadInput(f"[sim.terms.{name}] has no key {key}. {suggest(key, vars(term))}")
            if isinstance(value, tuple) != (is_list := isinstance(vars(term)[key], tuple)):
                raise BadInput(f"[sim.terms.{name}]: {key} must be a {'list' if is_list else 'number'}. Correct it.")
            _check_sign(term, key, value)
        terms[name] = dataclasses.replace(term, **fields)
        _check_it_steps(terms[name], output_per_rotor)
    if vars(terms[Inertia.name])["kg_m2"] < LEAST_SIM_KG_M2:
        raise BadInput(
            f"[sim.terms.inertia]: so little cannot be simulated. Give a kg_m2 of {LEAST_SIM_KG_M2:g} or more."
        )
    for term in (term for term in terms.values() if term.needs and term.needs not in terms):
        raise BadInput(f"[sim.terms.{term.name}] does nothing by itself. Add [sim.terms.{term.needs}].")
    return list(terms.values())


def _check_sign(term: Term, key: str, value: float | tuple[float, ...]) -> None:
    """By the bounds that the fit has for it. Of the short keys, none that is a size may be negative either."""
    parameter = term.parameters(_ANY_SIZES).get(key)
    is_a_size = parameter and (parameter.low >= 0 or term.name in (Delay.name, Viscous.name))
    if is_a_size and not isinstance(value, tuple) and value < 0:
        raise BadInput(f"[sim.terms.{term.name}]: {key} = {value:g} is negative. Give 0 or more.")


def _check_it_steps(term: Term, output_per_rotor: float) -> None:
    try:
        Plant({Inertia.name: Inertia(), term.name: term}.values(), Joint(0.0, output_per_rotor)).step(1.0, 1e-3)
    except (ArithmeticError, ValueError) as error:
        raise BadInput(f"[sim.terms.{term.name}] cannot be simulated: {error}. Check its values.") from error


def _of_short_keys(sim: Sim, output_per_rotor: float) -> Iterator[Term]:
    yield from (Inertia(sim.inertia_kg_m2, _OUTPUT_SHARE), Coulomb(sim.coulomb_nm), Viscous(sim.viscous_nm_s_rad))
    if sim.gravity_nm:
        yield Gravity.hanging(sim.gravity_nm, sim.gravity_bottom_rad)
    if sim.weakening_nm:
        yield Breakaway(sim.weakening_nm, sim.weakening_rad_s)
    # Each harmonic's phase is fixed by its order, so that a plant is the same in every run.
    if cogging := [each for each in sim.cogging if each[0] < TABLE_SIZE / 2]:
        yield Ripple.of([(order, amplitude_nm, order) for order, amplitude_nm in cogging], output_per_rotor)
    if sim.backlash_rad:
        yield from (GearStiffness(0.0, _TEETH_DAMPING_RATIO, sim.output_drag_nm), Backlash(sim.backlash_rad))
    if sim.stop_rad is not None:
        damping = 2 * _STOP_DAMPING_RATIO * math.sqrt(sim.stop_stiffness_nm_rad * sim.inertia_kg_m2)
        yield _Stop(sim.stop_rad, math.copysign(1.0, sim.stop_rad - sim.start_rad), sim.stop_stiffness_nm_rad, damping)


class SimPlant(Plant):
    def __init__(self, sim: Sim, output_per_rotor: float, rng: random.Random) -> None:
        super().__init__(sim_terms(sim, output_per_rotor), Joint(sim.start_rad, output_per_rotor))
        self.external_nm = 0.0
        self.forced_rad_s: float | None = None  # Something stronger than the motor has hold of the shaft.
        self.rotor_kg_m2 = self.joint.inertia_kg_m2 * output_per_rotor**2
        self._sim, self._rng = sim, rng
        self._thermal = [term for term in self.terms if term.stage < Stage.MOTOR]
        self.has_winding = bool(self._thermal)
        self._coulomb = next(term for term in self.terms if isinstance(term, Coulomb))
        self._mean_nm, self._wander = self._coulomb.torque_nm, rng.gauss(0.0, 1.0)
        self.delay_s = sum(export.delay_s for term in self.terms if (export := term.export(self.joint)))

    def age(self, span_s: float) -> None:
        """Let friction wander about its mean, so that no two runs meet the same."""
        kept = math.exp(-span_s / _WANDER_TIME_S)
        self._wander = kept * self._wander + math.sqrt(1.0 - kept * kept) * self._rng.gauss(0.0, 1.0)
        self._coulomb.torque_nm = self._mean_nm * max(0.1, 1.0 + self._sim.friction_wander * self._wander)

    def cool(self, span_s: float) -> None:
        """While nothing else is stepped."""
        for _ in range(steps := math.ceil(span_s) * self.has_winding):
            self.joint.torque_nm = 0.0
            for term in self._thermal:
                term.step(self.joint, span_s / steps)

    def step_disturbed(self, motor_nm: float, step_s: float) -> None:
        joint, before_rad = self.joint, self.joint.angle_rad
        self.step(motor_nm + self.external_nm, step_s)
        if self.forced_rad_s is not None:
            joint.speed_rad_s, joint.angle_rad = self.forced_rad_s, before_rad + self.forced_rad_s * step_s
            if joint.rigid:
                joint.output_rad = joint.angle_rad
