"""A station: one motor's place on the rack, and what it may do there. All at the joint output."""

import math
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from annotated_types import Ge, Gt, Le, MinLen

from acquire.plan.stillness import STILL_WITHIN_RAD

MIN_RATE_HZ = 50
MAX_RATE_HZ = 2000
DEFAULT_RATE_HZ = 400
GRAVITY_M_S2 = 9.81

# A plan may use this share of the speed limit. The rest is room for the shaft's own overshoot.
PLANNED_SPEED_SHARE = 0.9
LEAST_SIM_KG_M2 = 1e-6
_FULL_FEEDFORWARD_S = 0.1
_SLOW_LOOP_RAD_S = 10.0

Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]


@dataclass(frozen=True)
class Conversion:
    """Multiply a board value by one of these factors to get the output value."""

    output_per_board: float

    @property
    def rad_per_rev(self) -> float:
        return math.tau * self.output_per_board

    @property
    def output_nm_per_board_nm(self) -> float:
        return 1.0 / self.output_per_board

    @property
    def output_gain_per_board_gain(self) -> float:
        """From N·m/rev to N·m/rad, and from N·m/(rev/s) to N·m/(rad/s)."""
        return self.output_nm_per_board_nm / self.rad_per_rev


class StationTable:
    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}


@dataclass(frozen=True, kw_only=True)
class Frame(StationTable):
    board_ratio: Positive
    output_per_board: Annotated[float, Ge(0.001), Le(1000)] = 1.0
    assumed: bool = False


@dataclass(frozen=True, kw_only=True)
class Limits(StationTable):
    cap_nm: Annotated[float, Ge(0.001), Le(1000)]
    max_speed_rad_s: Annotated[float, Ge(0.01), Le(1000)]
    amplitude_rad: Annotated[float, Ge(0.001), Le(1000)]
    side: Literal["both", "positive", "negative"] = "both"
    continuous: bool = False
    max_accel_rad_s2: Positive | None = None
    travel_margin_rad: Positive | None = None
    following_error_rad: Positive | None = None
    breakaway_nm: Positive | None = None
    clearance_rad: Positive | None = None
    window_rad: tuple[float, float] | None = None
    min_voltage_v: Positive = 10.0
    max_voltage_v: Positive | None = None
    max_temperature_c: Annotated[float, Gt(0), Le(120)] = 60.0
    max_motor_temperature_c: Annotated[float, Gt(0), Le(200)] | None = None

    def __post_init__(self) -> None:
        if self.continuous and (self.side != "both" or self.clearance_rad or self.window_rad):
            raise ValueError('continuous = true needs side = "both", and no clearance_rad or window_rad')
        if self.window_rad and self.window_rad[0] >= self.window_rad[1]:
            raise ValueError("window_rad must be [low, high], with low under high")
        if self.max_voltage_v and self.max_voltage_v <= self.min_voltage_v:
            raise ValueError("max_voltage_v must be above min_voltage_v")


@dataclass(frozen=True, kw_only=True)
class Gains(StationTable):
    kp_nm_rad: Positive
    kd_nm_s_rad: Positive


@dataclass(frozen=True, kw_only=True)
class Stop(StationTable):
    """A hard stop opposite the free side, which may be touched."""

    within_rad: Positive
    creep_cap_nm: Positive
    press_nm: Positive
    creep_rad_s: Annotated[float, Gt(0), Le(0.5)] = 0.1
    repeat_gate_rad: Positive = 0.001
    stiffness_gate_nm_rad: Positive = 400 / math.tau
    at_rad: float = 0.0  # Its absolute position, once the joint is homed.
    needs_home: bool = False


@dataclass(frozen=True, kw_only=True)
class Load(StationTable):
    pendulum: bool = False
    mass_kg: Positive | None = None
    arm_m: Positive | None = None
    own_inertia_kg_m2: NonNegative | None = None  # About the shaft, beyond that of `mass_kg` at `arm_m`.

    def __post_init__(self) -> None:
        if (self.mass_kg is None) != (self.arm_m is None):
            raise ValueError("give both mass_kg and arm_m, or neither")

    @property
    def can_fall(self) -> bool:
        return self.pendulum or self.mass_kg is not None


@dataclass(frozen=True, kw_only=True)
class Cad(StationTable):
    """The joint in the user's own model. Its angle there is `sign` × the output's + `offset_rad`."""

    mjcf: Annotated[str, MinLen(1)]
    joint: Annotated[str, MinLen(1)]
    sign: Literal[1, -1] = 1
    offset_rad: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Datasheet(StationTable):
    """What the maker says. The scorecard compares it with what was measured, and no guard reads it."""

    part: str | None = None
    ratio: Positive | None = None  # Turns of the rotor to one of the output.
    peak_torque_nm: Positive | None = None
    torque_constant_nm_a: Positive | None = None
    rotor_inertia_kg_m2: Positive | None = None  # About the rotor's own axis, as makers give it.
    backlash_rad: NonNegative | None = None


@dataclass(frozen=True, kw_only=True)
class Sim(StationTable):
    """The simulated board and plant. Nothing but the simulator reads this."""

    inertia_kg_m2: Annotated[float, Ge(LEAST_SIM_KG_M2)] = 1e-3
    coulomb_nm: NonNegative = 0.02
    viscous_nm_s_rad: NonNegative = 0.002
    weakening_nm: NonNegative = 0.0
    weakening_rad_s: Positive = 0.5
    friction_wander: Annotated[float, Ge(0), Le(0.5)] = 0.1
    gravity_nm: NonNegative = 0.0
    gravity_bottom_rad: float = 0.0
    cogging: tuple[tuple[Annotated[int, Gt(0)], float], ...] = ()
    backlash_rad: NonNegative = 0.0
    output_drag_nm: NonNegative = 0.0
    stop_rad: float | None = None
    stop_stiffness_nm_rad: Positive = 100.0
    start_rad: float = 0.0
    output_per_rotor: Positive | None = None
    kv_rpm_v: Positive = 100.0
    resistance_ohm: Positive = 0.4
    inductance_h: Positive = 2e-4
    supply_v: Positive = 24.0
    heating_c_a2: NonNegative = 0.15
    encoder_noise_counts: NonNegative = 2.0
    current_noise_a: NonNegative = 0.1
    motor_heating_c_a2: NonNegative = 0.3
    clock_error: Annotated[float, Ge(-0.01), Le(0.01)] = 0.003
    camera_latency_s: Annotated[float, Ge(0), Le(0.2)] = 0.04
    tag_px: Annotated[float, Ge(10), Le(1000)] = 100.0
    tag_tilt_rad: Annotated[float, Ge(0), Le(1.2)] = 0.4
    family: Literal["r4", "n1", "c1", "x1"] = "r4"
    firmware: Annotated[int, Ge(0x0104)] = 0x010100
    config: dict[str, float | Literal["nan"]] = field(default_factory=dict)
    terms: dict[str, dict[str, float | tuple[float, ...]]] = field(default_factory=dict)  # By name, then by field.


@dataclass(frozen=True, kw_only=True)
class Station(StationTable):
    can_id: Annotated[int, Ge(1), Le(126)]
    name: Annotated[str, MinLen(1)]
    serial: str | None = None
    output_sign: Literal[1, -1] | None = None
    output_offset_rev: float | None = None
    can_prefix: Annotated[int, Ge(0), Le(0x1FFF)] = 0
    setup: str = ""
    rate_hz: Annotated[int, Ge(MIN_RATE_HZ), Le(MAX_RATE_HZ)] = DEFAULT_RATE_HZ
    on_interrupt: Literal["stop", "sink", "lower"] | None = None  # As the file says it. See `first_ctrl_c`.
    frame: Frame
    limits: Limits
    gains: Gains | None = None
    stop: Stop | None = None
    load: Load = Load()
    cad: Cad | None = None
    datasheet: Datasheet | None = None
    sim: Sim = field(default_factory=Sim)

    def __post_init__(self) -> None:
        if self.stop and self.limits.side == "both":
            raise ValueError('[stop] needs limits.side to name the free side, "positive" or "negative"')
        if self.stop and not self.stop.creep_cap_nm <= self.stop.press_nm <= self.limits.cap_nm:
            raise ValueError("[stop] needs creep_cap_nm <= press_nm <= limits.cap_nm")

    @property
    def first_ctrl_c(self) -> Literal["stop", "sink", "lower"]:
        return self.on_interrupt or ("sink" if self.load.can_fall else "stop")

    @property
    def conversion(self) -> Conversion:
        return Conversion(self.frame.output_per_board)

    @property
    def output_per_rotor(self) -> float:
        return self.frame.board_ratio * self.frame.output_per_board

    @property
    def can_swing(self) -> bool:
        return self.load.pendulum and self.limits.side == "both"

    @property
    def free_sign(self) -> float:
        """The direction in which a one-way move may go."""
        return -1.0 if self.limits.side == "negative" else 1.0

    def span_rad(self, reach_rad: float) -> tuple[float, float]:
        """The lowest and highest position that go no further than this from the origin, on the free side."""
        side = self.limits.side
        return (0.0 if side == "positive" else -reach_rad, 0.0 if side == "negative" else reach_rad)

    @property
    def planned_speed_rad_s(self) -> float:
        return PLANNED_SPEED_SHARE * self.limits.max_speed_rad_s

    @property
    def easy_speed_rad_s(self) -> float:
        """For getting to where the measuring starts, and back."""
        return min(0.5, self.planned_speed_rad_s / 3)

    @property
    def max_accel_rad_s2(self) -> float:
        return self.limits.max_accel_rad_s2 or 30.0 * self.limits.max_speed_rad_s

    def accel_limit_rad_s2(self, rate_hz: int) -> float:
        """At a low rate, one tick may change the speed by a quarter of its limit at most."""
        return min(self.max_accel_rad_s2, self.limits.max_speed_rad_s / 4 * rate_hz)

    def resonance_rad_s(self, kp_scale: float) -> float:
        """A damped loop resonates at about kp / kd, or above. With no gains to go by, it is taken to be slow."""
        return (self.gains.kp_nm_rad / self.gains.kd_nm_s_rad if self.gains else _SLOW_LOOP_RAD_S) * math.sqrt(kp_scale)

    @property
    def feedforward_slew_nm_s(self) -> float:
        """Feedforward moves the shaft as a change of position would, so it may not step either."""
        return self.limits.cap_nm / _FULL_FEEDFORWARD_S

    @property
    def travel_margin_rad(self) -> float:
        return self.limits.travel_margin_rad or 0.05 + 0.1 * self.limits.amplitude_rad

    @property
    def following_error_rad(self) -> float:
        amplitude_rad = self.limits.amplitude_rad
        # Within half of even a short travel, or a shaft could stand through all of it unseen.
        least_rad = min(0.05, max(amplitude_rad / 2, 3 * STILL_WITHIN_RAD))
        return self.limits.following_error_rad or min(max(0.4 * amplitude_rad, least_rad), 0.25)

    @property
    def breakaway_nm(self) -> float:
        return self.limits.breakaway_nm or 0.5 * self.limits.cap_nm
