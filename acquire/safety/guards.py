"""Guards: a sample in, a reason to abort or nothing out. The first that objects names the reason.

Each sample comes with the last command sent before it, since a reply predates its own command.
"""

import math
from collections import deque
from typing import Protocol

from acquire.plan.station import PLANNED_SPEED_SHARE
from acquire.protocol import modes
from acquire.protocol.firmware import elapsed_ms
from acquire.protocol.frames import Sample, Setpoint
from acquire.safety.abort import Abort
from acquire.safety.limits import RunLimits

START_UP_S = 0.1
SPEED_SAMPLES = 10
OVERSPEED_FOR_S = 0.03  # By position, the shaft may get this far ahead of one that keeps to the limit.
HOT_FOR_S = 0.2
OPEN_THERMISTOR_C = -40.0  # An open one reads about -46.
_LONGEST_HEAT_STEP_S = 0.02  # So that ten readings must agree, however far apart they are.
_CLOCK_SLACK_MS = 1000


class Guard(Protocol):
    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None: ...


class RebootGuard:
    def __init__(self, board_ms: int, now_s: float) -> None:
        self._board_ms, self._seen_s = board_ms, now_s

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        passed_ms = elapsed_ms(self._board_ms, sample.board_ms)
        if not 0 <= passed_ms <= (now_s - self._seen_s) * 1010.0 + _CLOCK_SLACK_MS:
            return Abort("reboot", f"the board's clock jumped by {passed_ms / 1000:.3f} s: it has restarted")
        self._board_ms, self._seen_s = sample.board_ms, now_s
        return None


class ModeGuard:
    """Start-up climbs through modes 0, 2, 3 and 4 to 10, once and briefly. Any other mode ends the run."""

    _CLIMB = (modes.STOPPED, modes.ENABLING, modes.CALIBRATING, modes.CALIBRATED, modes.POSITION)

    def __init__(self) -> None:
        self._reached = modes.STOPPED
        self._deadline_s = math.inf

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        mode = sample.mode
        if mode == modes.FAULTED or (sample.fault and modes.is_fault(sample.fault)):
            return Abort("fault", modes.describe_code(sample.fault))
        if mode == modes.POSITION:
            self._reached = mode
            return None
        if mode == modes.TIMEOUT:
            return Abort("watchdog", "the board's watchdog expired (mode 11)")
        if mode not in self._CLIMB or mode < self._reached:
            return Abort("mode", f"the board went to {modes.describe_mode(mode)}: something else commanded it")
        self._reached, self._deadline_s = mode, min(self._deadline_s, now_s + START_UP_S)
        if now_s > self._deadline_s:
            return Abort("mode", f"the board did not start: it stays in {modes.describe_mode(mode)}")
        return None


class FiniteGuard:
    """NaN passes every plain comparison, so this stands before the guards that make them."""

    def __init__(self) -> None:
        self._has_setpoint = False

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        mode, position, velocity, torque, current, voltage, heat, _, control, control_velocity, _, _, _, _ = sample
        total = position + velocity + torque + current + voltage + heat
        if self._has_setpoint:
            total += control + control_velocity
        # The board has none during start-up, nor in the control cycle in which it enters mode 10.
        self._has_setpoint = mode == modes.POSITION
        if math.isfinite(total):
            return None
        names = [name for name, value in zip(Sample._fields, sample, strict=True) if not math.isfinite(value)]
        return Abort("bad_reply", f"the board's {names[0]} is not a finite number")


class SpeedGuard:
    """By the speed that the board reports."""

    def __init__(self, limits: RunLimits) -> None:
        self._limits = limits
        # Where the encoder's noise is more than the room above a plan's speed, this leaves the rest to `StrideGuard`.
        noisy_rev_s = PLANNED_SPEED_SHARE * limits.max_speed_rev_s + limits.resolution.velocity_rev_s
        self._limit_rev_s = max(limits.max_speed_rev_s, noisy_rev_s)
        self._speeds = deque([0.0] * SPEED_SAMPLES, SPEED_SAMPLES)
        self._over_in_window = 0
        self.samples_over = 0

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        limit, speeds, speed = self._limit_rev_s, self._speeds, abs(sample.velocity_rev_s)
        self._over_in_window += (speed > limit) - (speeds[0] > limit)
        self.samples_over += speed > limit
        speeds.append(speed)
        # One wild sample can lift the mean by any amount, so a second must agree with it.
        if self._over_in_window < 2 or sum(speeds) <= limit * SPEED_SAMPLES:
            return None
        return _overspeed(sum(speeds) / SPEED_SAMPLES, self._limits)


class StrideGuard:
    """By position and the board's own clock, for a board whose reported speed is 0, or is mostly noise."""

    def __init__(self, limits: RunLimits) -> None:
        self._limits = limits
        self._slack_rev = limits.resolution.position_rev + OVERSPEED_FOR_S * limits.max_speed_rev_s
        self._pacer_rev = self._last_rev = math.nan  # The pacer follows the shaft, no faster than the limit.
        self._last_ms = 0
        self._ahead_s = 0.0

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        passed_s = elapsed_ms(self._last_ms, sample.board_ms) / 1000
        lead_rev, self._last_ms = sample.position_rev - self._pacer_rev, sample.board_ms
        reach_rev = self._limits.max_speed_rev_s * passed_s
        if not abs(lead_rev) > reach_rev:
            self._pacer_rev = self._last_rev = sample.position_rev
            self._ahead_s = 0.0
            return None
        self._pacer_rev += math.copysign(reach_rev, lead_rev)
        self._ahead_s += passed_s
        if abs(lead_rev) - reach_rev <= self._slack_rev:
            return None
        return _overspeed(abs(sample.position_rev - self._last_rev) / max(self._ahead_s, 0.001), self._limits)


def _overspeed(speed_rev_s: float, limits: RunLimits) -> Abort:
    speed_rad_s, limit_rad_s = speed_rev_s * limits.rad_per_rev, limits.max_speed_rev_s * limits.rad_per_rev
    return Abort("overspeed", f"the shaft reached {speed_rad_s:.2f} rad/s; limits.max_speed_rad_s is {limit_rad_s:g}")


class TravelGuard:
    def __init__(self, limits: RunLimits) -> None:
        self._limits = limits

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        limits = self._limits
        if limits.holds(sample.position_rev):
            return None
        at, low, high = (
            (rev - limits.origin_rev) * limits.rad_per_rev
            for rev in (sample.position_rev, limits.low_rev, limits.high_rev)
        )
        return Abort("travel", f"the shaft is {at:+.3f} rad from the origin, outside {low:+.3f} to {high:+.3f}")


class HeatGuard:
    """A reading is one unfiltered sample and can be wild, so those over the limit must outweigh the rest."""

    def __init__(self, limit_c: float, *, of_motor: bool = False) -> None:
        self._limit_c = limit_c
        self._of_motor = of_motor
        self._hot_s = 0.0
        self._seen_s = math.inf

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        reading_c = sample.motor_temperature_c if self._of_motor else sample.temperature_c
        passed_s, self._seen_s = now_s - self._seen_s, now_s
        is_sound = OPEN_THERMISTOR_C < reading_c <= self._limit_c if self._of_motor else reading_c <= self._limit_c
        if is_sound and not self._hot_s:
            return None
        step_s = min(max(passed_s, 0.0), _LONGEST_HEAT_STEP_S)
        self._hot_s = max(0.0, self._hot_s + (-step_s if is_sound else step_s))
        if self._hot_s < HOT_FOR_S:
            return None
        if reading_c <= OPEN_THERMISTOR_C:
            return Abort("temperature", f"the motor's thermistor reads {reading_c:.1f} °C: it has come open")
        what, key = ("motor", "max_motor_temperature_c") if self._of_motor else ("board", "max_temperature_c")
        return Abort("temperature", f"the {what} is at {reading_c:.1f} °C; limits.{key} is {self._limit_c:g}")
