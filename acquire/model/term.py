"""One physical effect: its parameters, its state, its step, what is reported of it, and how it is exported."""

import dataclasses
import enum
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

from acquire.model.joint import Joint

Showing = Literal["speeds", "slow motion", "travel", "high frequencies", "rests", "load", "a cold start", "limits"]
Group = Literal["friction", "capture", "drivetrain", "driver", "bench"]  # The bench's terms stay out of a robot.


_USUAL_LAG_RAD = 1e-3


class Stage(enum.IntEnum):
    """The order of the terms within a step."""

    HEAT = enum.auto()  # The torque is still as the controller counts it, and so gives the current.
    HOUSING = enum.auto()
    MOTOR = enum.auto()  # Scale the motor's torque, which is all that there is so far.
    WINDING = enum.auto()
    SUPPLY = enum.auto()
    TORQUES = enum.auto()  # Add to the joint's torques and friction.
    SHARES = enum.auto()  # Scale what has been added.
    GEAR = enum.auto()
    CONTACT = enum.auto()  # Turn the friction into a torque.


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """A rough idea of one motor and its runs, from which each term takes its bounds and its start."""

    inertia_kg_m2: float
    friction_nm: float
    viscous_nm_s_rad: float
    gravity_sin_nm: float
    gravity_cos_nm: float
    torque_nm: float  # The most that the runs needed.
    speed_rad_s: float
    frequency_hz: float  # The highest at which they shook the shaft.
    centre_rad: float
    travel_rad: float
    row_s: float = 0.0  # The longest usual time between rows.
    kp_nm_rad: float = 0.0  # The stiffest.
    carried_nm: float = 0.0  # The mean true weight of the known loads, to which the gravity above belongs.

    @property
    def fineness(self) -> float:
        """1 for a robot's joint. Less where friction makes the loop lag by far less, and so all that gives must too."""
        return min(1.0, self.friction_nm / (self.kp_nm_rad * _USUAL_LAG_RAD)) if self.kp_nm_rad else 1.0

    @property
    def span_rad(self) -> tuple[float, float]:
        return self.centre_rad - self.travel_rad / 2, self.centre_rad + self.travel_rad / 2


@dataclass(frozen=True)
class Parameter:
    """Before the data, it is believed to lie within about `spread` of `off`, or else of `start`.

    A parameter with an `off` value is an amount: when all of a term's are off, the term does nothing.
    The others are its shape. With `log`, the spread is that of the logarithm.
    """

    start: float
    spread: float
    low: float = -math.inf
    high: float = math.inf
    off: float | None = None
    log: bool = False
    tries: tuple[float, ...] = ()  # Other starts, where the error has several minima.
    unseen_share: float = 0.0  # Of the spread, what stays in doubt, since a slight fault of the model looks alike.


def amount(start: float, spread: float, *tries: float) -> Parameter:
    return Parameter(start, spread, 0.0, 10 * spread, off=0.0, tries=tries)


def scale(start: float, low: float, high: float, *tries: float) -> Parameter:
    return Parameter(start, math.log(high / low) / 4, low, high, log=True, tries=tries)


@dataclass(frozen=True)
class Quantity:
    """A figure of the scorecard. A `signed` one is judged by its size, and an angle by its term's first figure."""

    name: str
    unit: str
    meaning: str
    value: Callable[[Any], float]
    signed: bool = False
    is_angle: bool = False


class Exported(NamedTuple):
    """What other simulators have of their own. Those of a twin's terms are added up."""

    inertia_kg_m2: float = 0.0
    friction_nm: float = 0.0
    damping_nm_s_rad: float = 0.0
    delay_s: float = 0.0
    backlash_rad: float = 0.0
    gravity_sin_nm: float = 0.0
    gravity_cos_nm: float = 0.0
    carried_kg_m2: float = 0.0
    spring_nm_rad: float = 0.0
    steady_nm: float = 0.0  # The spring's torque at an angle of 0.


class Recipe(NamedTuple):
    """How a user's own code can add to a scene what MuJoCo lacks."""

    words: str
    numbers: tuple[float, ...]


@dataclass
class Term:
    """A subclass's fields are its parameters, named with their units. Each needs a default."""

    name: ClassVar[str]
    shown_by: ClassVar[Showing]
    quantities: ClassVar[tuple[Quantity, ...]] = ()
    torque_powers: ClassVar[Mapping[str, int]] = {}  # For each field whose unit holds a torque, the power of that.
    group: ClassVar[Group] = "friction"
    stage: ClassVar[Stage] = Stage.TORQUES
    needs: ClassVar[str | None] = None  # A term without which this one does nothing.
    rival: ClassVar[str | None] = None  # A term that can pass for this one.
    is_general: ClassVar[bool] = True  # If not, it is tried only where a log's controller or load calls for it.
    needs_ratio: ClassVar[bool] = False  # Whether it goes by the rotor's angle.
    is_learned: ClassVar[bool] = False  # If so, it is tried last, on what the others leave unexplained.
    least_gain: ClassVar[float] = 0.003  # The share of the error that it must take away, to enter a twin.

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        """The fields that are fitted, and as `field[0]` the items of a tuple. The others keep their defaults."""
        return {}

    @staticmethod
    def grid(sizes: Sizes) -> dict[tuple[str, str], Sequence[float]]:
        """Values of its own and other terms' fields, where only the right mix shows a gain. Every mix is tried."""
        return {}

    @classmethod
    def unfitted(cls, sizes: Sizes) -> Self:
        return cls()

    def start(self, joint: Joint) -> None:
        """Set up the state for a run, as attributes that are numbers or lists of a fixed length."""

    def step(self, joint: Joint, step_s: float) -> None:
        """Act on the joint. This is compiled too, under the rules of `compilable`."""

    def objection(self, others: Mapping[str, "Term"], sizes: Sizes) -> str | None:
        """Why runs of these sizes cannot have measured it, however narrow its interval is."""
        return None

    def details(self) -> dict[str, Any]:
        """More keys for its first quantity in the scorecard."""
        return {}

    def export(self, joint: Joint) -> Exported | None:
        """With none, other simulators lack it."""
        return None

    def recipe(self) -> Recipe | None:
        return None

    def value_of(self, parameter: str) -> float:
        field, _, index = parameter.removesuffix("]").partition("[")
        value: float = getattr(self, field)[int(index)] if index else getattr(self, field)
        return value

    def with_values(self, values: Mapping[str, float]) -> Self:
        """By the names of `parameters`."""
        changes: dict[str, Any] = {}
        for parameter, value in values.items():
            field, _, index = parameter.removesuffix("]").partition("[")
            if index:
                items = changes.get(field, getattr(self, field))
                changes[field] = (*items[: int(index)], value, *items[int(index) + 1 :])
            else:
                changes[field] = value
        return dataclasses.replace(self, **changes)

    def with_torques_times(self, factor: float) -> Self:
        changes: dict[str, Any] = {}
        for name, power in self.torque_powers.items():
            value, times = getattr(self, name), factor**power
            changes[name] = tuple(part * times for part in value) if isinstance(value, tuple) else value * times
        return dataclasses.replace(self, **changes)
