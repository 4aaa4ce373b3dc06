"""Guards: a sample in, a reason to abort or nothing out. The first that objects names the reason.

Each sample comes with the last command sent before it, since a reply predates its own command.
"""

import math
from collections import deque
from typing import Protocol

from acquire.protocol import modes
from acquire.protocol.firmware import elapsed_ms
from acquire.protocol.frames import Command, Sample
from acquire.session.abort import Abort
from acquire.session.bounds import Bounds

START_UP_S = 0.1
SPEED_SAMPLES = 10
BEHIND_FOR_S = 0.25
BLOCKED_FOR_S = 0.15
WOUND_UP_FOR_S = 0.05  # Short, since a shaft that is freed snaps with all the pull that has built up.
BLOCKED_WITHIN_RAD = 0.004
_CLOCK_SLACK_MS = 1000


class Guard(Protocol):
    def check(self, sample: Sample, command: Command, now_s: float) -> Abort | None: ...


class RebootGuard:
    def __init__(self, board_ms: int, now_s: float) -> None:
        self._board_ms, self._seen_s = board_ms, now_s

    def check(self, sample: Sample, command: Command, now_s: float) -> Abort | None:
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

    def check(self, sample: Sample, command: Command, now_s: float) -> Abort | None:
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

    def check(self, sample: Sample, command: Command, now_s: float) -> Abort | None:
        mode, position, velocity, torque, current, voltage, heat, _, control, control_velocity, _ = sample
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
    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self._speeds = deque([0.0] * SPEED_SAMPLES, SPEED_SAMPLES)
        self._over_in_window = 0
        self.samples_over = 0

    def check(self, sample: Sample, command: Command, now_s: float) -> Abort | None:
        limit, speeds, speed = self._bounds.max_speed_rev_s, self._speeds, abs(sample.velocity_rev_s)
        self._over_in_window += (speed > limit) - (speeds[0] > limit)
        self.samples_over += speed > limit
        speeds.append(speed)
        # One wild sample can lift the mean by any amount, so a second must agree with it.
        if self._over_in_window < 2 or sum(speeds) <= limit * SPEED_SAMPLES:
            return None
        mean_rad_s, limit_rad_s = (v * self._bounds.rad_per_rev for v in (sum(speeds) / SPEED_SAMPLES, limit))
        return Abort("overspeed", f"the shaft reached {mean_rad_s:.2f} rad/s; the limit is {limit_rad_s:g}")


class TravelGuard:
    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds

    def check(self, sample: Sample, command: Command, now_s: float) -> Abort | None:
        bounds = self._bounds
        if bounds.low_rev <= sample.position_rev <= bounds.high_rev:
            return None
        at, low, high = (
            (rev - bounds.origin_rev) * bounds.rad_per_rev
            for rev in (sample.position_rev, bounds.low_rev, bounds.high_rev)
        )
        return Abort("travel", f"the shaft is {at:+.3f} rad from the origin, outside {low:+.3f} to {high:+.3f}")


class HeatGuard:
    def __init__(self, bounds: Bounds) -> None:
        self._limit_c = bounds.max_temperature_c

    def check(self, sample: Sample, command: Command, now_s: float) -> Abort | None:
        if sample.temperature_c <= self._limit_c:
            return None
        return Abort("temperature", f"the board is at {sample.temperature_c:.1f} °C; the limit is {self._limit_c:g}")


class StallGuard:
    """A shaft that stands while the pull on it changes, or that stays far behind on one side."""

    def __init__(self, bounds: Bounds) -> None:
        self.expects_contact = False
        self._bounds = bounds
        self._band_rev = BLOCKED_WITHIN_RAD / bounds.rad_per_rev
        self._stood_at_rev = math.inf
        self._stood_since_s = self._stood_pull_nm = self._close_s = 0.0
        self._ahead = False

    def check(self, sample: Sample, command: Command, now_s: float) -> Abort | None:
        bounds, position_rev = self._bounds, sample.position_rev
        # Our own command, where there is one: the board's slip limit can hide the error in its setpoint.
        target_rev = command.position_rev
        error_rev = (target_rev if target_rev == target_rev else sample.control_position_rev) - position_rev
        pull_nm = error_rev * command.kp_scale * bounds.board_kp_nm_rev
        if not abs(pull_nm) > 0.0 or self.expects_contact:
            self._stood_at_rev, self._close_s = math.inf, now_s
            return None
        if abs(error_rev) <= bounds.following_error_rev or self._ahead != (error_rev < 0.0):
            self._close_s, self._ahead = now_s, error_rev < 0.0
        elif now_s - self._close_s >= BEHIND_FOR_S:
            return Abort("stall", f"the shaft stays {abs(error_rev) * bounds.rad_per_rev:.3f} rad from its command")
        if abs(position_rev - self._stood_at_rev) > self._band_rev:
            self._stood_at_rev, self._stood_since_s, self._stood_pull_nm = position_rev, now_s, pull_nm
        elif (stood_s := now_s - self._stood_since_s) >= WOUND_UP_FOR_S and (
            abs(pull_nm - self._stood_pull_nm) >= bounds.breakaway_nm
            or (stood_s >= BLOCKED_FOR_S and abs(pull_nm) >= command.max_torque_nm)
        ):
            behind_rad = abs(error_rev) * bounds.rad_per_rev
            return Abort("stall", f"the shaft is blocked, {behind_rad:.3f} rad from its command")
        return None
