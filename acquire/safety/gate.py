"""The one way that a motion frame is made. It is safe whatever feeds it, and trusts no source and no tape.

Every comparison is written so that NaN fails it.
"""

import math

from acquire.plan.tape import DECIMALS, allowed_slip_rad_s
from acquire.protocol.frames import NO_SAMPLE, MotionTemplate, Sample, Setpoint
from acquire.safety.abort import Abort
from acquire.safety.limits import RunLimits

STALE_S = 0.1
_FLOAT32 = 1e-6  # Several roundings' worth, relative.


class Gate:
    def __init__(self, limits: RunLimits, template: MotionTemplate) -> None:
        self._limits = limits
        self._pack = template.pack
        self._cap_nm = limits.cap_nm * (1.0 + _FLOAT32)
        self._max_kp_scale = limits.max_kp_scale * (1.0 + _FLOAT32)
        self._max_kd_scale = limits.max_kd_scale * (1.0 + _FLOAT32)
        # What may change in one tick, with room for a tape's last digit and for float32.
        digit, period_s = 2 * 10.0**-DECIMALS, limits.period_s
        self._velocity_step_rev_s = limits.max_accel_rev_s2 * period_s + digit / limits.rad_per_rev
        self._velocity_step_rev_s += _FLOAT32 * limits.max_speed_rev_s
        self._feedforward_step_nm = limits.feedforward_slew_nm_s * period_s + digit / limits.output_nm_per_nm
        self._feedforward_step_nm += _FLOAT32 * limits.cap_nm
        slip_rad_s = allowed_slip_rad_s(self._velocity_step_rev_s * limits.rad_per_rev)
        self._slip_rev = slip_rad_s * period_s / limits.rad_per_rev + _FLOAT32 * (limits.high_rev - limits.low_rev)
        self._fresh_s, self._sample = -math.inf, NO_SAMPLE
        self._tick: int | None = None
        self._held_rev: float | None = None  # The position last commanded, if the shaft was held to it.
        self._velocity_rev_s = self._feedforward_nm = 0.0

    def renew(self, asked_s: float, sample: Sample) -> None:
        """A reply has passed the guards. It buys one motion frame, and is as old as its request."""
        self._fresh_s, self._sample = asked_s, sample

    def admit(self, setpoint: Setpoint, tick: int, now_s: float) -> bytes:
        """Changes are judged by the tick that the setpoint was made for, and the reply's age by the clock."""
        position_rev, velocity_rev_s, feedforward_nm, kp_scale, kd_scale, cap_nm, _, _, _ = setpoint
        fresh_s, self._fresh_s = self._fresh_s, -math.inf
        ticks = 1 if self._tick is None else tick - self._tick
        if not now_s - fresh_s <= STALE_S:
            raise Abort("host_stall", f"the last reply is {now_s - fresh_s:.2f} s old")
        if not (0.0 < cap_nm <= self._cap_nm and -cap_nm <= feedforward_nm <= cap_nm):
            raise _refused("torque", setpoint)
        if not (0.0 <= kp_scale <= self._max_kp_scale and 0.0 < kd_scale <= self._max_kd_scale):
            raise _refused("gains", setpoint)
        if not abs(velocity_rev_s) <= self._limits.max_speed_rev_s:
            raise _refused("speed", setpoint)
        # Damping alone cannot drive the shaft, so like STOP it may follow anything.
        drives = kp_scale or velocity_rev_s or feedforward_nm
        if drives and not abs(velocity_rev_s - self._velocity_rev_s) <= ticks * self._velocity_step_rev_s:
            raise _refused("acceleration", setpoint)
        if drives and not abs(feedforward_nm - self._feedforward_nm) <= ticks * self._feedforward_step_nm:
            raise _refused("step in feedforward", setpoint)
        self._check_travel(position_rev, velocity_rev_s)
        holds = kp_scale and position_rev == position_rev
        if holds and not self._is_smooth(position_rev, velocity_rev_s, ticks):
            raise _refused("step in position", setpoint)
        self._tick, self._held_rev = tick, position_rev if holds else None
        self._velocity_rev_s, self._feedforward_nm = velocity_rev_s, feedforward_nm
        return self._pack(setpoint)

    def _check_travel(self, position_rev: float, velocity_rev_s: float) -> None:
        limits = self._limits
        if position_rev != position_rev:  # In velocity mode the board has the setpoint, once it has started.
            position_rev = self._sample.control_position_rev
            position_rev = position_rev if position_rev == position_rev else self._sample.position_rev
        elif not limits.low_rev <= position_rev <= limits.high_rev:
            raise Abort("travel", "the next command lies outside the travel envelope")
        room_rev = limits.high_rev - position_rev if velocity_rev_s > 0.0 else position_rev - limits.low_rev
        if velocity_rev_s and not velocity_rev_s * velocity_rev_s <= 2.0 * limits.max_accel_rev_s2 * room_rev:
            raise Abort("travel", "from the next command's speed, the shaft could not stop inside its travel")

    def _is_smooth(self, position_rev: float, velocity_rev_s: float, ticks: int) -> bool:
        limits = self._limits
        if self._held_rev is None:  # A shaft is taken hold of only near where it, or the board's setpoint, is.
            near_rev = limits.following_error_rev + limits.resolution.coarse_step_rev
            places_rev = self._sample.position_rev, self._sample.control_position_rev
            return any(abs(position_rev - place_rev) <= near_rev for place_rev in places_rev)
        # The position must go where the velocities lead. Between skipped ticks, they may have been anything allowed.
        led_rev = (velocity_rev_s + self._velocity_rev_s) / 2.0 * ticks * limits.period_s
        unseen_rev = (ticks * ticks - 1) * self._velocity_step_rev_s * limits.period_s / 4.0
        return abs(position_rev - self._held_rev - led_rev) <= ticks * self._slip_rev + unseen_rev


def _refused(what: str, setpoint: Setpoint) -> Abort:
    return Abort("error", f"the gate refused a command for its {what}: {setpoint}")
