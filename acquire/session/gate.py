"""The one way that a motion frame is made. Every comparison is written so that NaN fails it."""

from acquire.protocol.frames import Command, MotionTemplate
from acquire.session.abort import Abort
from acquire.session.bounds import Bounds

STALE_S = 0.1
_FLOAT32_ROUNDING = 1.0 + 1e-6


class Gate:
    def __init__(self, bounds: Bounds, template: MotionTemplate, period_s: float) -> None:
        self._bounds = bounds
        self._pack = template.pack
        self._period_s = period_s
        self._cap_nm = bounds.cap_nm * _FLOAT32_ROUNDING
        self._max_kp_scale = bounds.max_kp_scale * _FLOAT32_ROUNDING
        self._max_kd_scale = bounds.max_kd_scale * _FLOAT32_ROUNDING
        self._fresh_s = float("-inf")
        self._measured_rev = float("nan")
        self._held_rev: float | None = None  # The position last commanded, if the shaft was held to it.
        self._held_tick = 0

    def renew(self, asked_s: float, measured_rev: float) -> None:
        """A reply has passed the guards. It buys one motion frame, and is as old as its request."""
        self._fresh_s, self._measured_rev = asked_s, measured_rev

    def admit(self, command: Command, tick: int, now_s: float) -> bytes:
        """Steps are judged by the tick that the command was made for, and the reply's age by the clock."""
        position_rev, velocity_rev_s, feedforward_nm, kp_scale, kd_scale, cap_nm = command
        bounds = self._bounds
        fresh_s, self._fresh_s = self._fresh_s, float("-inf")
        if not now_s - fresh_s <= STALE_S:
            raise Abort("host_stall", f"the last reply is {now_s - fresh_s:.2f} s old")
        if not (0.0 < cap_nm <= self._cap_nm and abs(feedforward_nm) <= cap_nm):
            raise _refused("torque", command)
        if not (0.0 <= kp_scale <= self._max_kp_scale and 0.0 < kd_scale <= self._max_kd_scale):
            raise _refused("gains", command)
        if not abs(velocity_rev_s) <= bounds.max_speed_rev_s:
            raise _refused("speed", command)
        if position_rev != position_rev:
            self._held_rev = None  # Velocity mode. The travel guard bounds it.
            return self._pack(command)
        if not bounds.low_rev <= position_rev <= bounds.high_rev:
            raise Abort("travel", "the next command lies outside the travel envelope")
        if kp_scale and not self._is_smooth(position_rev, tick):
            raise _refused("step in position", command)
        self._held_rev, self._held_tick = position_rev if kp_scale else None, tick
        return self._pack(command)

    def _is_smooth(self, position_rev: float, tick: int) -> bool:
        if self._held_rev is None:
            allowed_rev = self._bounds.following_error_rev + self._bounds.resolution.coarse_step_rev
            return abs(position_rev - self._measured_rev) <= allowed_rev
        reach_rev = self._bounds.max_speed_rev_s * (tick - self._held_tick + 2) * self._period_s
        return abs(position_rev - self._held_rev) <= reach_rev


def _refused(what: str, command: Command) -> Abort:
    return Abort("error", f"the gate refused a command for its {what}: {command}")
