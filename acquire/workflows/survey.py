"""The probes of `tune`: slides that find the pull a shaft needs, and a shake that finds its inertia."""

import dataclasses
import math
from collections.abc import Callable

from acquire.bench.job import Job
from acquire.bench.steps import own_step
from acquire.evidence.record import TUNING
from acquire.plan import Common, Plan
from acquire.plan.station import MIN_RATE_HZ, Gains, Station
from acquire.plan.stillness import STILL_WITHIN_RAD
from acquire.protocol.board import Board
from acquire.safety.limits import STOP_SIDE_TOLERANCE_RAD
from acquire.session.events import Learned
from acquire.workflows import estimates, probes, refusals
from acquire.workflows.estimates import Sliding, Trace
from acquire.workflows.explorer import Explorer
from acquire.workflows.gains import lags_of, noise_share
from acquire.workflows.inertia import FeltInertia, felt_inertia

LAST_PULL_SHARE = 0.95  # Of the cap.
_FIRST_PULL_SHARE = 1 / 64
_PULL_GROWTH, _REACH_GROWTH = 3.0, 4.0
_MOST_STIFFENING = 2.0  # For a load that may topple.
_LEAST_KP_CAPS_PER_RAD = 2.5  # Over twice the stiffness with which any arm that the cap can hold would topple.
_LEAST_STEPS = 20  # Of a fine encoder, in a slide.
_MOST_SLIDES = 14
_FOLLOWS_SHARE = 0.35  # Of a slide's reach.
_BLIND_DAMPING_S = 0.005  # kd over kp, while the inertia is unknown: friction then does the damping.
_PROBE_NOISE_CAPS = 1.0
_HIDDEN_SHARE = 0.25  # Of a slide's torque, what inertia may take without being noticed.
_USUAL_GAP_SHARE = 0.015  # One short run may well have three times as many.


class Survey:
    def __init__(
        self, job: Job, explorer: Explorer, station: Station, board: Board, amplitude_rad: float, probe_hz: int
    ) -> None:
        self._job, self._explorer, self._station, self._board = job, explorer, station, board
        self._amplitude_rad, self._probe_hz = amplitude_rad, probe_hz
        self._cap_nm = station.limits.cap_nm
        self._probe_ticks = self._probe_gaps = 0
        self._step_rad, self._least_reach_rad = probes.step_rad(station, board), probes.least_reach_rad(station, board)
        # A shaft that stands through a whole slide is still within its following error.
        self._reach_rad = max(min(0.4 * self._amplitude_rad, 0.8 * station.following_error_rad), self._least_reach_rad)

    def check_board(self) -> None:
        if not self._board.encoder.filter_rad_s:
            raise refusals.no_speed()
        needs = {"following_error_rad": self._reach_rad / 0.95, "amplitude_rad": self._reach_rad / 0.6}
        has = {"following_error_rad": self._station.following_error_rad, "amplitude_rad": self._amplitude_rad}
        if short := {key: needs[key] for key in needs if has[key] < needs[key]}:
            raise refusals.too_coarse(self._step_rad, short)

    def _probe_gains(self, kp_nm_rad: float, inertia_kg_m2: float, cap_nm: float) -> Gains:
        kd_nm_s_rad = max(_BLIND_DAMPING_S * kp_nm_rad, 1.2 * math.sqrt(kp_nm_rad * inertia_kg_m2))
        noise_caps = noise_share(self._station, self._board, Gains(kp_nm_rad=kp_nm_rad, kd_nm_s_rad=kd_nm_s_rad))
        loudness = noise_caps / min(_PROBE_NOISE_CAPS, 2 * cap_nm / self._cap_nm)
        return Gains(kp_nm_rad=kp_nm_rad, kd_nm_s_rad=kd_nm_s_rad / max(1.0, loudness))

    def _probe(self, plan: Callable[[Common], Plan], gains: Gains) -> Trace:
        station = dataclasses.replace(self._station, gains=gains, rate_hz=self._probe_hz)
        run, trace = self._explorer.play(own_step("tune", TUNING, station, plan, self._cap_nm))
        self._probe_ticks += run.record["timing"]["ticks"]
        self._probe_gaps += run.record["timing"]["ticks_unsampled"]
        return trace

    def steady_rate_hz(self) -> int:
        """The probes have tried the link for far longer than preflight did. Gaps grow with the frames sent."""
        rate_hz, gaps_per_hz = self._station.rate_hz, self._probe_gaps / self._probe_ticks / self._probe_hz
        while rate_hz > MIN_RATE_HZ and gaps_per_hz * rate_hz > _USUAL_GAP_SHARE:
            rate_hz = max(MIN_RATE_HZ, rate_hz // 2)
        return rate_hz

    def slide_until_it_follows(self) -> tuple[Trace, Sliding]:
        """Ever harder until the shaft moves, and then ever further and stiffer.

        The first are short and stiff. An arm that stands upright is a spring that pushes outward, and under a
        softer loop it would topple as soon as it broke away.
        """
        pull_nm, inertia_kg_m2 = _FIRST_PULL_SHARE * self._cap_nm, 0.0
        reach_rad, is_short = self._short_reach_rad(pull_nm), True
        for _ in range(_MOST_SLIDES):
            trace = self._slide(reach_rad, pull_nm, inertia_kg_m2)
            if not trace.has_moved(self._step_rad):
                self._job.tell(Learned(f"{trace.peak_nm:.3g} N·m: the shaft stands."))
                if pull_nm >= LAST_PULL_SHARE * self._cap_nm:
                    raise refusals.never_moved(trace.peak_nm, self._cap_nm)
                pull_nm = min(_PULL_GROWTH * pull_nm, LAST_PULL_SHARE * self._cap_nm)
                reach_rad = self._short_reach_rad(pull_nm) if is_short else reach_rad
                continue
            self._job.tell(Learned(f"{trace.peak_nm:.3g} N·m: the shaft moves, {trace.lag_rad:.3f} rad behind."))
            load = self._explorer.feel(trace, shows_inertia=False)
            rough = estimates.sliding(trace, known_kg_m2=inertia_kg_m2)
            if reach_rad == self._reach_rad and trace.lag_rad < _FOLLOWS_SHARE * reach_rad:
                return trace, rough
            if reach_rad == self._reach_rad and trace.peak_nm > LAST_PULL_SHARE * self._cap_nm:
                raise refusals.cap_too_low(self._cap_nm, self._cap_nm, "to follow even a small probe")
            further_rad = self._further_rad(reach_rad, min(_REACH_GROWTH * reach_rad, self._reach_rad))
            toppling_nm = -load.load_nm_rad * further_rad if load else 0.0
            needed_nm = max(trace.peak_nm, min(toppling_nm, _MOST_STIFFENING * trace.peak_nm))
            pull_nm = min(_PULL_GROWTH * further_rad / reach_rad * pull_nm, 5 * needed_nm)
            reach_rad, is_short, inertia_kg_m2 = further_rad, False, rough.inertia_kg_m2
        raise refusals.never_followed(trace.lag_rad, reach_rad)

    def _further_rad(self, reach_rad: float, wanted_rad: float) -> float:
        if further_rad := self._explorer.further_rad(reach_rad, wanted_rad, self._cap_nm):
            return max(further_rad, self._least_reach_rad)
        assert self._explorer.load
        raise refusals.cannot_hold(self._explorer.load, self._amplitude_rad, self._cap_nm)

    def _short_reach_rad(self, pull_nm: float) -> float:
        """It is also too short for an undamped shaft to swing back into a stop."""
        stiff_rad = min(pull_nm / (_LEAST_KP_CAPS_PER_RAD * self._cap_nm), STOP_SIDE_TOLERANCE_RAD)
        seen_rad = max(self._least_reach_rad, min(_LEAST_STEPS * self._step_rad, STOP_SIDE_TOLERANCE_RAD))
        return min(max(stiff_rad, seen_rad, 2 * STILL_WITHIN_RAD), self._reach_rad)

    def _slide(self, reach_rad: float, pull_nm: float, inertia_kg_m2: float) -> Trace:
        def plan(common: Common) -> Plan:
            return probes.slide(self._station, common, reach_rad, min(2 * pull_nm, self._cap_nm))

        return self._probe(plan, self._probe_gains(pull_nm / reach_rad, inertia_kg_m2, 2 * pull_nm))

    def shake(self, followed: Trace, rough: Sliding) -> tuple[Sliding, FeltInertia]:
        # If all of the pull came from a spring, it would grow with the reach.
        within_cap_rad = self._reach_rad * max(1.0, 0.85 * self._cap_nm / followed.peak_nm)
        reach_rad = self._further_rad(self._reach_rad, min(0.6 * self._amplitude_rad, within_cap_rad))
        spare_nm = max(self._cap_nm - followed.peak_nm, 0.1 * self._cap_nm)
        kp_nm_rad = followed.peak_nm / min(0.1 * reach_rad, 0.3 * self._station.following_error_rad)
        slide_rad_s2 = followed.tape.peak_speed_rad_s**2 * 2 / self._reach_rad
        most_kg_m2 = max(rough.inertia_kg_m2, _HIDDEN_SHARE * followed.peak_nm / slide_rad_s2)
        shake = probes.Shake(
            self._station, reach_rad, kp_nm_rad, rough.friction_nm, rough.inertia_kg_m2, spare_nm, most_kg_m2
        )
        gains = self._probe_gains(kp_nm_rad, rough.inertia_kg_m2, self._cap_nm)
        trace = self._probe(shake.plan, gains)
        found = estimates.sliding_at_several_speeds(trace)
        if not (inertia := felt_inertia(trace, gains, found, lags_of(self._board), self._step_rad)):
            raise refusals.no_inertia(self._step_rad)
        sliding = dataclasses.replace(found, inertia_kg_m2=inertia.likely_kg_m2)
        load_nm = sliding.load_within_nm(self._station.free_sign * self._amplitude_rad)
        words = f"Friction {sliding.friction_nm:.3g} N·m, load up to {load_nm:.2g} N·m"
        self._job.tell(Learned(f"{words}, inertia {inertia.likely_kg_m2:.2g} kg·m²."))
        if load_nm > sliding.friction_nm and self._station.first_ctrl_c == "stop":
            self._job.tell(Learned("That load falls when the motor goes limp. Declare it under [load] in the station."))
        return sliding, inertia
