"""The experiments that can be chosen from: each is a kind and its options, and can be run or printed."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from acquire.errors import BadInput
from acquire.judge import classes
from acquire.judge.floor import FULL_REPEATS
from acquire.kinds.chirp import RESONANCE_ROOM
from acquire.kinds.registry import load_kind
from acquire.plan.advice import rounded_down
from acquire.plan.options import Common, flag
from acquire.plan.station import GRAVITY_M_S2, Station
from acquire.plan.tape import Tape, build_tape
from acquire.safety.softness import least_kp_nm_rad
from acquire.safety.tape_checks import broken_limit

_HELD_SHARE = 0.4  # Of the cap.
_SOFT = {"kp_scale": 0.25, "kd_scale": 0.25}
_HALF = {"kp_scale": 0.5, "kd_scale": 0.5}


@dataclass(frozen=True)
class Experiment:
    kind: str
    options: Mapping[str, Any]

    def with_options(self, **more: Any) -> Self:
        return dataclasses.replace(self, options={**self.options, **more})

    def command(self, can_id: int) -> str:
        flags = (flag(name) if value is True else f"{flag(name)} {value}" for name, value in self.options.items())
        return " ".join([f"acquire {self.kind} --can-id {can_id}", *flags])

    def tape(self, station: Station) -> Tape | None:
        """Of one run, or None if the station does not allow it."""
        kind = load_kind(self.kind)
        shared = {
            name: self.options[name] for name in ("amplitude_rad", "kp_scale", "kd_scale") if name in self.options
        }
        common = Common(rate_hz=station.rate_hz, cap_nm=station.limits.cap_nm, **shared)
        try:
            plan = kind.function(
                station, common, **{key: self.options[key] for key in self.options.keys() & kind.options}
            )
            tape = build_tape(plan.runs[""], common)
        except BadInput:
            return None
        is_too_soft = station.gains and station.gains.kp_nm_rad < least_kp_nm_rad(tape, station)
        return None if is_too_soft or broken_limit(tape, station, common) else tape


def _training(kind: str, **options: Any) -> Experiment:
    return Experiment(kind, {"role": "train", **options})


def first_round(station: Station, share: float) -> list[Experiment]:
    """What is run when nothing is known, in about this share of a minute. No declared weight is held high for long."""
    load, limits = station.load, station.limits
    weight_nm = (load.mass_kg or 0.0) * GRAVITY_M_S2 * (load.arm_m or 0.0)
    high_rad = math.asin(held_nm / weight_nm) if weight_nm > (held_nm := _HELD_SHARE * limits.cap_nm) else math.inf
    low = (
        {"travel_share": round(max(0.3, high_rad / limits.amplitude_rad), 2)} if high_rad < limits.amplitude_rad else {}
    )
    return [
        _training("multisine", seed=1, duration_s=round(max(2.0, 14 * share), 1)),
        _training("multisine", seed=2, duration_s=round(max(4.0, 24 * share), 1), speed_share=0.15, rests=3, **low),
        _training("chirp", wide=True, f0_hz=2, duration_s=round(max(2.0, 10 * share), 1)),
    ]


def candidates(station: Station, seed: int) -> Iterator[Experiment]:
    """None is stiffer than the station's own plans are, since no fit has shown that to be stable."""
    for number, options in enumerate(
        (
            {},
            {"speed_share": 0.5, **_HALF},
            {"speed_share": 0.25, "rests": 5},
            {"speed_share": 0.08, "travel_share": 0.5, "rests": 4},
            {"speed_share": 0.2, "travel_share": 0.5, "rests": 4, **_SOFT},
        )
    ):
        yield _training("multisine", seed=seed + number, **options)
    yield _training("gravity", sweeps=1)
    low_rad, high_rad = station.span_rad(station.limits.amplitude_rad)
    if (slow_rad_s := rounded_down(min((high_rad - low_rad) / 14, station.easy_speed_rad_s))) >= 0.005:
        yield _training("gravity", sweeps=1, speed_rad_s=slow_rad_s)
    for f0_hz in (2, 8):
        chirp = _training("chirp", wide=True, f0_hz=f0_hz, duration_s=12)
        yield chirp
        if tape := chirp.tape(station):  # With a twin to foresee the resonance, less room need be left for it.
            size_rad = float(abs(tape.position_rad - tape.position_rad[len(tape) // 2]).max())
            if station.limits.side == "both" and (larger_rad := rounded_down(0.4 * RESONANCE_ROOM * size_rad)) >= 0.001:
                yield chirp.with_options(amplitude_rad=min(larger_rad, station.limits.amplitude_rad))


def tests_of(name: str, seed: int, duration_s: float = 6.0) -> list[Experiment]:
    """For a class of held-out motion, the largest first."""
    if name == classes.SWING:
        return [Experiment("swing", {"repeat": FULL_REPEATS})]
    options: dict[str, Any] = {
        classes.SLOW: {"speed_share": 0.12},
        classes.FAST: {},
        classes.REVERSING: {"speed_share": 0.5, "rests": 2},
        classes.SOFT: {"speed_share": 0.35, **_SOFT},
    }[name]
    test = Experiment("multisine", {"seed": seed, "duration_s": duration_s, **options, "repeat": FULL_REPEATS})
    shares = (0.5, 0.25, 0.1) if name in (classes.SOFT, classes.SLOW) else (1.0, 0.7, 0.5)
    return [test.with_options(travel_share=share) for share in shares]
