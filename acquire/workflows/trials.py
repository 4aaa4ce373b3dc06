"""The end of `tune`: gains for what the probes found, tried on the fast tape, and the limits that go with them."""

import dataclasses
import math
from dataclasses import dataclass

from acquire.bench.steps import Step, build_step, find_kind
from acquire.errors import Refused
from acquire.evidence.record import TUNING
from acquire.evidence.run import Run
from acquire.evidence.verdict import USABLE, judge
from acquire.plan.advice import rounded_down, rounded_up
from acquire.plan.station import MIN_RATE_HZ, Gains, Station
from acquire.protocol.board import Board
from acquire.safety.softness import BREAKAWAY_ROOM
from acquire.session.checks import link as link_checks
from acquire.workflows import probes, refusals
from acquire.workflows.estimates import Sliding, Trace
from acquire.workflows.explorer import Explorer
from acquire.workflows.gains import GainChooser
from acquire.workflows.inertia import FeltInertia
from acquire.workflows.load import FeltLoad
from acquire.workflows.survey import LAST_PULL_SHARE

# Tracking errors, RMS, as shares of the amplitude.
AIMED_ERROR, GOOD_ERROR, WORST_ERROR = 0.015, 0.035, 0.05
_MOST_TRIALS = 3
_TRIAL_S = 1.0  # How long the frozen fast tape takes to go out.
_ACCEL_OVER_CAP = 1.5  # A brief quick motion may ask for more than the cap gives, and merely lags.
_FROZEN_ACCEL_PER_RAD = 16.0  # What the quickest frozen tape needs, for each rad of amplitude.


def trial_amplitude_rad(station: Station) -> float:
    quick_rad = station.planned_speed_rad_s * _TRIAL_S / (math.pi / 2)
    return rounded_down(quick_rad) if station.limits.amplitude_rad > quick_rad else station.limits.amplitude_rad


def trial_step(station: Station, amplitude_rad: float) -> Step:
    step = build_step(
        find_kind("tape"), station, {"can_id": station.can_id, "speed": "fast", "amplitude_rad": amplitude_rad}
    )
    return dataclasses.replace(step, stem=f"can{station.can_id}_tune_trial", purpose=TUNING)


@dataclass(frozen=True)
class Trials:
    explorer: Explorer
    station: Station
    board: Board
    most_hz: int  # With the held axes.

    def play(self, sliding: Sliding, inertia: FeltInertia, slid_nm: float, rate_hz: int) -> tuple[Station, float]:
        """The station as it should be, and its tracking error in rad."""
        amplitude_rad = trial_amplitude_rad(self.station)
        load_nm = sliding.load_within_nm(self.station.free_sign * amplitude_rad)
        inertial_nm = inertia.likely_kg_m2 * amplitude_rad / 2 * (math.pi / _TRIAL_S) ** 2
        needed_nm = self._needed_nm(sliding, inertial_nm)
        chooser = GainChooser(self.station, self.board, inertia.least_kg_m2, inertia.likely_kg_m2, inertia.most_kg_m2)
        error_nm = math.hypot(sliding.friction_nm, 0.6 * load_nm, 0.6 * inertial_nm)

        def gains_for(error_nm: float) -> Gains:
            return chooser.nearest(*(error_nm / (share * amplitude_rad) for share in (AIMED_ERROR, GOOD_ERROR)))

        gains = gains_for(error_nm)
        if (lag_rad := max(needed_nm, slid_nm) / gains.kp_nm_rad) > self.station.following_error_rad:
            raise self._cannot_track(gains, f"the shaft would lag by {lag_rad:.3g} rad")
        for _ in range(_MOST_TRIALS):
            tried, station = gains, dataclasses.replace(self.station, gains=gains, rate_hz=rate_hz)
            played = dataclasses.replace(station, rate_hz=min(rate_hz, self.most_hz))
            run, trace = self.explorer.play(trial_step(played, amplitude_rad))
            error_rad, timing = run.record["tracking"]["error_rms_rad"], run.record["timing"]
            if error_rad >= GOOD_ERROR * amplitude_rad:
                stiffer = gains_for(error_rad * gains.kp_nm_rad)
                gains = stiffer if stiffer.kp_nm_rad > 1.1 * gains.kp_nm_rad else gains
            if timing["ticks_unsampled"] > link_checks.EASY_SHARE_UNSAMPLED * timing["ticks"]:
                rate_hz = max(MIN_RATE_HZ, rate_hz // 2)
            if (gains, rate_hz) == (tried, station.rate_hz):
                break
        self._judge_trial(run, trace, tried)
        return _with_accel_limit(_with_breakaway(station, trace), sliding.friction_nm + load_nm, inertia), error_rad

    def _needed_nm(self, sliding: Sliding, inertial_nm: float) -> float:
        """It refuses a trial that the cap could not follow, or whose load it is not sure to bring back."""
        amplitude_rad, way = trial_amplitude_rad(self.station), self.station.free_sign
        far_nm, cap_nm = way * sliding.load_nm + sliding.load_nm_rad * amplitude_rad, self.station.limits.cap_nm
        load = FeltLoad(amplitude_rad, sliding.friction_nm, sliding.friction_nm, far_nm, sliding.load_nm_rad)
        self.explorer.load = load
        if load.slips_at(amplitude_rad) and load.safe_reach_rad(cap_nm) < amplitude_rad:
            raise refusals.cannot_hold(load, amplitude_rad, cap_nm)
        load_nm = sliding.load_within_nm(way * amplitude_rad)
        # Setting off, the shaft meets friction and inertia. Arriving, its inertia helps it against the load.
        needed_nm = sliding.friction_nm + max(load_nm, inertial_nm + abs(sliding.load_nm))
        if sliding.load_nm_rad < 0.0:  # But a load that topples must be braked as well.
            needed_nm = sliding.friction_nm + load_nm + inertial_nm
        if needed_nm > cap_nm:
            raise refusals.cap_too_low(
                needed_nm, cap_nm, f"for its friction, load and inertia over {amplitude_rad:g} rad"
            )
        return needed_nm

    def _judge_trial(self, run: Run, trace: Trace, gains: Gains) -> None:
        share, verdict = run.record["tracking"]["error_rms_rad"] / trial_amplitude_rad(self.station), judge(run.record)
        cap_nm = self.station.limits.cap_nm
        if share >= WORST_ERROR and trace.peak_nm > LAST_PULL_SHARE * cap_nm:
            raise refusals.cap_too_low(cap_nm, cap_nm, "to follow the trial tape")
        if share >= WORST_ERROR:
            raise self._cannot_track(gains, f"the tracking error is {share:.1%} of the amplitude")
        if verdict.name != USABLE:
            raise refusals.unusable_trial(verdict)

    def _cannot_track(self, gains: Gains, outcome: str) -> Refused:
        return refusals.cannot_track(
            gains, outcome, probes.step_rad(self.station, self.board), self.board.encoder.filter_rad_s
        )


def _with_breakaway(station: Station, trial: Trace) -> Station:
    """Well above all that the trial needed, within what the gains can pull, and never above what it was."""
    assert station.gains
    most_nm = rounded_down(station.gains.kp_nm_rad * station.following_error_rad)
    breakaway_nm = min(rounded_up(BREAKAWAY_ROOM * trial.peak_nm), most_nm)
    if breakaway_nm >= station.breakaway_nm:
        return station
    return dataclasses.replace(station, limits=dataclasses.replace(station.limits, breakaway_nm=breakaway_nm))


def _with_accel_limit(station: Station, steady_nm: float, inertia: FeltInertia) -> Station:
    """The kinds fill a share of this limit. A heavy load must follow that within the cap and the travel's margin."""
    assert station.gains
    spare_nm = _ACCEL_OVER_CAP * (station.limits.cap_nm - steady_nm)
    most_rad_s2 = min(spare_nm, station.gains.kp_nm_rad * station.travel_margin_rad) / inertia.likely_kg_m2
    most_rad_s2 = rounded_up(max(most_rad_s2, _FROZEN_ACCEL_PER_RAD * station.limits.amplitude_rad))
    if most_rad_s2 >= station.max_accel_rad_s2:
        return station
    return dataclasses.replace(station, limits=dataclasses.replace(station.limits, max_accel_rad_s2=most_rad_s2))
