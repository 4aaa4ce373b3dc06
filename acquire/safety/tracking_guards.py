"""Guards on how the shaft follows its setpoint: not at all, or by swinging about it.

The torque that a board reports is too noisy for this: behind a high ratio, its noise alone can be
over the cap. So both work out what the position loop asks for, from the board's own setpoint.
"""

import math
from collections.abc import Container

from acquire.plan.stillness import Stillness
from acquire.protocol.frames import NO_SETPOINT, Sample, Setpoint
from acquire.safety.abort import Abort
from acquire.safety.gate import STALE_S
from acquire.safety.limits import RunLimits
from acquire.safety.tape_checks import MAX_GAIN_SCALE

BEHIND_FOR_S = 0.25
BLOCKED_FOR_S = 0.15
WOUND_UP_FOR_S = 0.05  # Short, since a shaft that is freed snaps with all the pull that has built up.
SHAKING_S = 0.3  # A command shakes if it turns again within this time.
_SHAKEN_BANDS = 10
_USUAL_OVER_S = 0.5
LATE_FRAME_S = 0.04  # A frame that arrives late puts the setpoint back by its delay.

# A swing is a step away from the loop's recent mean torque by these shares of the cap, of what the encoder's
# noise asks for, and of what the setpoint's latest jumps ask for.
SWING_SHARES = (0.3, 0.5, 0.3)
MOST_SWINGS = 6
FORGOTTEN_SWINGS_PER_S = 4.0
SWINGING_SHARE_OF_TIME = 0.3  # Noise reaches a swing's size now and then. An oscillation is there much of the time.
RECENT_S = 0.1
_MOST_WEIGHT = 0.2  # Of one sample in what is recent.
# A buzz is a swing that loud noise could explain for a moment, but not for this share of a longer time.
BUZZ_SHARES = (0.5, 0.17)
BUZZING_SHARE_OF_TIME = 0.36
_BUZZ_WINDOWS = 5  # That longer time, over what is recent.
# With less kd than this for its kp, the current loop's lag undoes the damping. Noise is then no excuse for a swing.
_UNDAMPED_UNDER_S = 0.001


class StallGuard:
    """A shaft that stands while the pull on it grows, or that stays far behind on one side."""

    def __init__(self, limits: RunLimits, contact_segments: Container[int] = ()) -> None:
        self._contact_segments = contact_segments
        self._expects_contact = False
        self._limits = limits
        self._band_rev = limits.resolution.still_band_rev
        self._furthest_rev = limits.following_error_rev + limits.resolution.coarse_step_rev
        self._stillness = Stillness(self._band_rev)
        self._sliding_pull_nm = self._usual_pull_nm = self._close_s = 0.0
        self._ahead = self._goes_up = False
        self._crossed_s = self._turned_s = self._shakes_until_s = -math.inf

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        if sent.segment >= 0:  # The easing after a contact still leans on the stop.
            self._expects_contact = sent.segment in self._contact_segments
        kp_nm_rev = sent.kp_scale * self._limits.board_kp_nm_rev
        setpoint_rev, speed_rev_s = sample.control_position_rev, abs(sent.velocity_rev_s)
        # The board's slip limit can drag its setpoint along with the shaft, and so hide the error.
        if abs(setpoint_rev - sent.position_rev) > speed_rev_s * STALE_S + self._band_rev:
            setpoint_rev = sent.position_rev
        error_rev = setpoint_rev - sample.position_rev
        if not kp_nm_rev > 0.0 or error_rev != error_rev or self._expects_contact:
            self._stillness.forget()
            self._close_s = now_s
            return None
        self._note_turns(sent.velocity_rev_s, now_s)
        if self._ahead != (error_rev < 0.0):
            self._close_s, self._crossed_s, self._ahead = now_s, now_s, error_rev < 0.0
        elif abs(error_rev) <= self._furthest_rev:
            self._close_s = now_s
        elif now_s - self._close_s >= BEHIND_FOR_S:
            return self._behind(abs(error_rev), kp_nm_rev, sent.max_torque_nm)
        direction, stood_s = self._stillness.direction, now_s - self._stillness.since
        if self._stillness.has_moved(sample.position_rev, now_s):
            self._sliding_pull_nm = error_rev * kp_nm_rev
            weight = min(stood_s / _USUAL_OVER_S, 1.0) if direction == self._stillness.direction else 1.0
            self._usual_pull_nm += weight * (self._sliding_pull_nm - self._usual_pull_nm)
        # Under stiff gains, an error that the board can barely see is already worth the cap.
        elif (
            abs(error_rev) > 2 * self._band_rev + speed_rev_s * LATE_FRAME_S
            and self._is_blocked(error_rev, kp_nm_rev, sent, stood_s)
            and not self._is_only_shaken(error_rev, now_s)
        ):
            return self._blocked(abs(error_rev), kp_nm_rev, sent.max_torque_nm)
        return None

    def _note_turns(self, velocity_rev_s: float, now_s: float) -> None:
        if velocity_rev_s and self._goes_up != (velocity_rev_s > 0.0):
            if now_s - self._turned_s < SHAKING_S:
                self._shakes_until_s = now_s + SHAKING_S
            self._goes_up, self._turned_s = not self._goes_up, now_s

    def _is_only_shaken(self, error_rev: float, now_s: float) -> bool:
        """A heavy shaft hardly moves under a small pull that keeps changing sides, and such a pull winds nothing up."""
        is_small = abs(error_rev) < _SHAKEN_BANDS * self._band_rev
        since_s = max(self._stillness.since, self._crossed_s) if is_small else self._stillness.since
        return now_s < self._shakes_until_s and now_s - since_s < BLOCKED_FOR_S

    def _is_blocked(self, error_rev: float, kp_nm_rev: float, sent: Setpoint, stood_s: float) -> bool:
        limits, direction = self._limits, self._stillness.direction
        doubt_nm = limits.resolution.noise_nm(kp_nm_rev, sent.kd_scale * limits.board_kd_nm_s_rev)
        if stood_s >= BLOCKED_FOR_S and abs(error_rev) * kp_nm_rev - doubt_nm >= sent.max_torque_nm:
            return True
        added_nm = error_rev * kp_nm_rev - self._sliding_pull_nm
        allowed_nm = limits.breakaway_nm if direction else limits.first_breakaway_nm
        if added_nm * direction < 0.0:  # To turn back, the pull must first cross all of the friction, both ways.
            allowed_nm += max(allowed_nm, 2 * abs(self._sliding_pull_nm))
        else:  # A heavy shaft that was braked to a halt last slid under less than it takes to keep it going.
            allowed_nm += max(0.0, direction * (self._usual_pull_nm - self._sliding_pull_nm))
        return stood_s >= WOUND_UP_FOR_S and abs(added_nm) - doubt_nm >= allowed_nm

    def _pull_words(self, error_rev: float, kp_nm_rev: float, cap_nm: float) -> str:
        limits = self._limits
        pull_nm, cap_nm = (nm * limits.output_nm_per_nm for nm in (min(error_rev * kp_nm_rev, cap_nm), cap_nm))
        return (
            f"{error_rev * limits.rad_per_rev:.3f} rad from its command, "
            f"under a pull of {pull_nm:.3g} N·m with a cap of {cap_nm:.3g}"
        )

    def _behind(self, error_rev: float, kp_nm_rev: float, cap_nm: float) -> Abort:
        limits = self._limits
        detail = (
            f"the shaft stays {self._pull_words(error_rev, kp_nm_rev, cap_nm)}; "
            f"limits.following_error_rad is {limits.following_error_rev * limits.rad_per_rev:.3g}"
        )
        if error_rev * kp_nm_rev < min(limits.first_breakaway_nm, cap_nm):
            detail += ". So small a pull may not overcome friction: gains.kp_nm_rad may be too soft"
        return Abort("stall", detail)

    def _blocked(self, error_rev: float, kp_nm_rev: float, cap_nm: float) -> Abort:
        breakaway_nm = self._limits.breakaway_nm * self._limits.output_nm_per_nm
        words = self._pull_words(error_rev, kp_nm_rev, cap_nm)
        return Abort("stall", f"the shaft is blocked, {words}; limits.breakaway_nm is {breakaway_nm:.3g}")


class OscillationGuard:
    """A position loop that swings strongly to and fro, more often than the command turns."""

    def __init__(self, limits: RunLimits) -> None:
        self._limits = limits
        self._swings = self._counted_s = self._seen_s = 0.0
        self._mean_nm = self._swinging_share = self._buzzing_share = self._jump_rev = 0.0
        self._pulls_up = self._goes_up = False
        self._sent, self._setpoint_rev = NO_SETPOINT, math.nan

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        position_rev, velocity_rev_s, _, kp_scale, kd_scale, cap_nm, _, _, _ = sent
        weight, self._seen_s = min((now_s - self._seen_s) / RECENT_S, _MOST_WEIGHT), now_s
        # A frame that arrives early or late makes the board's setpoint jump, and a stiff loop answers that.
        self._jump_rev *= 1.0 - weight
        if sent is not self._sent and (jump_rev := abs(position_rev - self._setpoint_rev)) > self._jump_rev:
            self._jump_rev = jump_rev
        self._sent, self._setpoint_rev = sent, sample.control_position_rev
        if velocity_rev_s and self._goes_up != (velocity_rev_s > 0.0):
            self._goes_up = not self._goes_up
            self._swings -= 1.0
        kp_nm_rev, kd_nm_s_rev = kp_scale * self._limits.board_kp_nm_rev, kd_scale * self._limits.board_kd_nm_s_rev
        asked_nm = kp_nm_rev * (sample.control_position_rev - sample.position_rev)
        asked_nm += kd_nm_s_rev * (sample.control_velocity_rev_s - sample.velocity_rev_s)
        if not kp_nm_rev > 0.0 or asked_nm != asked_nm:
            return None
        swing_nm = asked_nm - self._mean_nm
        self._mean_nm += weight * (min(max(asked_nm, -cap_nm), cap_nm) - self._mean_nm)
        self._swinging_share *= 1.0 - weight
        self._buzzing_share *= 1.0 - weight / _BUZZ_WINDOWS
        of_cap, of_noise, of_jump = SWING_SHARES
        if (size_nm := abs(swing_nm)) <= of_cap * cap_nm:
            return None
        size_nm -= of_jump * kp_nm_rev * self._jump_rev
        noise_nm = self._limits.resolution.noise_nm(kp_nm_rev, kd_nm_s_rev)
        swings = size_nm > of_cap * cap_nm + of_noise * noise_nm
        buzzes = size_nm > BUZZ_SHARES[0] * cap_nm + BUZZ_SHARES[1] * noise_nm
        buzzes = buzzes or kd_nm_s_rev < _UNDAMPED_UNDER_S * kp_nm_rev
        self._swinging_share += weight * swings
        self._buzzing_share += weight / _BUZZ_WINDOWS * buzzes
        return self._count(swing_nm > 0.0, now_s, kp_nm_rev, kd_nm_s_rev) if swings or buzzes else None

    def _count(self, pulls_up: bool, now_s: float, kp_nm_rev: float, kd_nm_s_rev: float) -> Abort | None:
        if pulls_up == self._pulls_up:
            return None
        forgotten = (now_s - self._counted_s) * FORGOTTEN_SWINGS_PER_S
        self._swings = min(max(self._swings - forgotten, 0.0) + 1.0, MOST_SWINGS)
        self._pulls_up, self._counted_s = pulls_up, now_s
        lasts = self._swinging_share > SWINGING_SHARE_OF_TIME or self._buzzing_share > BUZZING_SHARE_OF_TIME
        if self._swings < MOST_SWINGS or not lasts:
            return None
        limits = self._limits
        kp = _gain_words(kp_nm_rev, limits.board_kp_nm_rev * limits.max_kp_scale / MAX_GAIN_SCALE, limits)
        kd = _gain_words(kd_nm_s_rev, limits.board_kd_nm_s_rev * limits.max_kd_scale / MAX_GAIN_SCALE, limits)
        gains = f"gains.kp_nm_rad at {kp} and gains.kd_nm_s_rad at {kd}"
        return Abort("oscillation", f"the torque swings to and fro by itself, with {gains}")


def _gain_words(sent: float, stations_own: float, limits: RunLimits) -> str:
    value, scale = f"{stations_own * limits.output_nm_per_nm / limits.rad_per_rev:.4g}", f"{sent / stations_own:.3g}"
    return value if scale == "1" else f"{value} (times {scale})"
