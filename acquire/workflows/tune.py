"""From a bound station to its gains, in rounds under one lock, one origin and one countdown."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from acquire.bench.flags import JobFlags
from acquire.bench.groups import with_held
from acquire.bench.job import Job
from acquire.bench.station_edit import check_station_writable
from acquire.bench.steps import Step, build_step, find_kind, own_step
from acquire.bus.board import with_settings
from acquire.errors import Aborted, Refused
from acquire.evidence.record import TUNING
from acquire.evidence.run import Run, load_run
from acquire.evidence.verdict import USABLE, judge
from acquire.plan import Common, Plan
from acquire.plan.advice import rounded_down, rounded_up
from acquire.plan.rack import Rack
from acquire.plan.station import DEFAULT_RATE_HZ, MAX_RATE_HZ, MIN_RATE_HZ, Gains, Sim, Station
from acquire.plan.stillness import STILL_WITHIN_RAD
from acquire.protocol.board import Board
from acquire.safety.limits import STOP_SIDE_TOLERANCE_RAD
from acquire.safety.softness import BREAKAWAY_ROOM
from acquire.session.checks import link as link_checks
from acquire.session.events import Learned, Observer
from acquire.session.host.signals import Interrupts
from acquire.session.preflight import group_tick_s, look
from acquire.workflows import estimates, probes, refusals
from acquire.workflows.estimates import Sliding, Trace
from acquire.workflows.gains import FEEDFORWARD_KEY, GainChooser, lags_of, noise_share
from acquire.workflows.inertia import Inertia, felt_inertia

# Tracking errors, RMS, as shares of the amplitude.
AIMED_ERROR, GOOD_ERROR, WORST_ERROR = 0.015, 0.035, 0.05
_FIRST_PULL_SHARE, _SECOND_PULL_SHARE, _LAST_PULL_SHARE = 1 / 768, 1 / 64, 0.95  # Of the cap.
_PULL_GROWTH, _REACH_GROWTH, _LEAST_REACH_GROWTH = 3.0, 4.0, 1.2
_MOST_STIFFENING = 2.0  # For a load that may topple.
_LEAST_KP_CAPS_PER_RAD = 2.5  # Over twice the stiffness with which any arm that the cap can hold would topple.
_LEAST_STEPS = 20  # Of a fine encoder, in a slide.
_MOST_SLIDES, _MOST_TRIALS = 12, 3
_FOLLOWS_SHARE = 0.35  # Of a slide's reach.
_BLIND_DAMPING_S = 0.005  # kd over kp, while the inertia is unknown: friction then does the damping.
_PROBE_NOISE_CAPS = 1.0
_HIDDEN_SHARE = 0.25  # Of a slide's torque, what inertia may take without being noticed.
_USUAL_GAP_SHARE = 0.015  # One short run may well have three times as many.
_TRIAL_S = 1.0  # How long the frozen fast tape takes to go out.
_ACCEL_OVER_CAP = 1.5  # A brief quick motion may ask for more than the cap gives, and merely lags.
_FROZEN_ACCEL_PER_RAD = 16.0  # What the quickest frozen tape needs, for each rad of amplitude.
MOST_TUNING_S = 60.0
RISING_GAINS = "soft at first, then as each run shows to be safe"
_OUTLINE = {"Plan": "tune: about ten small runs of rising pull, in about a minute at most", "Gains": RISING_GAINS}


@dataclass(frozen=True)
class Tuning:
    station: Station  # As it should be.
    board: Board
    amplitude_rad: float  # The trial's: the station's, unless the fast tape would then be too fast.
    sliding: Sliding
    error_rad: float
    runs: list[Path]

    def suits_the_file(self, before: Station, rack: Rack, *, dry_run: bool) -> bool:
        return not self.board.simulated or _takes_simulated_gains(before, rack, dry_run=dry_run)


def _takes_simulated_gains(station: Station, rack: Rack, *, dry_run: bool) -> bool:
    """They stay off a real board's station, and off one that describes no simulation."""
    return not (station.serial or rack.is_example or (dry_run and station.sim == Sim()))


def check_it_can_be_saved(station: Station, rack: Rack, *, dry_run: bool) -> None:
    if _takes_simulated_gains(station, rack, dry_run=dry_run) or not (dry_run or rack.is_example):
        check_station_writable(rack.path(station.can_id))


def tune(
    station: Station,
    flags: JobFlags,
    rack: Rack,
    observer: Observer,
    interrupts: Interrupts,
    held: Sequence[Station] = (),
) -> Tuning:
    check_it_can_be_saved(station, rack, dry_run=flags.dry_run)
    job = Job(flags, rack, observer)
    with job.opened([_outline(station, held)], interrupts):
        return tune_within(job, station, held)


def with_gentle_gains(station: Station) -> Station:
    """So that, before anything moves, all can be checked that does not depend on the gains and the rate."""
    kp_nm_rad = _FIRST_PULL_SHARE * station.limits.cap_nm / _trial_amplitude_rad(station)
    gains, limits = Gains(kp_nm_rad=kp_nm_rad, kd_nm_s_rad=1e-6), dataclasses.replace(station.limits, breakaway_nm=None)
    return dataclasses.replace(station, gains=gains, limits=limits, rate_hz=MIN_RATE_HZ)


def _trial_amplitude_rad(station: Station) -> float:
    quick_rad = station.planned_speed_rad_s * _TRIAL_S / (math.pi / 2)
    return rounded_down(quick_rad) if station.limits.amplitude_rad > quick_rad else station.limits.amplitude_rad


def _outline(station: Station, held: Sequence[Station]) -> Step:
    return with_held(_trial_step(with_gentle_gains(station), _trial_amplitude_rad(station)), held)


def tune_within(job: Job, station: Station, held: Sequence[Station], *, briefed: bool = False) -> Tuning:
    outline = _outline(station, held)
    group = job.check([outline])
    checked = group[station.can_id]
    # A lost reply costs a probe less than a low rate would.
    probe_hz = link_checks.easy_rate_hz(checked.watch, despite_losses=True) or MIN_RATE_HZ
    watch = look(checked.exchanger, checked.board, link_checks.EXCHANGES_FOR_A_RATE)
    rate_hz = link_checks.easy_rate_hz(watch) or MIN_RATE_HZ
    station = dataclasses.replace(station, rate_hz=min(rate_hz, max(station.rate_hz, DEFAULT_RATE_HZ)))
    together_hz = link_checks.easy_group_rate_hz(group_tick_s(list(group.values()))) if held else MAX_RATE_HZ
    most_hz = min([together_hz or MIN_RATE_HZ, *(other.rate_hz for other in held)])
    board = with_settings(checked.exchanger, checked.board, [FEEDFORWARD_KEY])
    rounds = _Rounds(job, station, board, held, min(probe_hz, DEFAULT_RATE_HZ, most_hz), most_hz)
    rounds.check_board()
    if not briefed:
        job.brief(dataclasses.replace(outline, station=station), group, _OUTLINE)
    try:
        return rounds.play()
    except Aborted as error:
        if station.limits.breakaway_nm and "limits.breakaway_nm" in str(error):
            error.add_note("If the shaft is free and its friction has grown, remove breakaway_nm and tune again.")
        raise


def _trial_step(station: Station, amplitude_rad: float) -> Step:
    step = build_step(
        find_kind("tape"), station, {"can_id": station.can_id, "speed": "fast", "amplitude_rad": amplitude_rad}
    )
    return dataclasses.replace(step, stem=f"can{station.can_id}_tune_trial", purpose=TUNING)


class _Rounds:
    def __init__(
        self, job: Job, station: Station, board: Board, held: Sequence[Station], probe_hz: int, most_hz: int
    ) -> None:
        self._job, self._station, self._board, self._held = job, station, board, held
        self._amplitude_rad, self._probe_hz, self._most_hz = _trial_amplitude_rad(station), probe_hz, most_hz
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

    def play(self) -> Tuning:
        trace, rough = self._slides()
        sliding, inertia = self._shake(trace, rough)
        return self._trials(sliding, inertia, trace.peak_nm)

    def _run(self, step: Step) -> tuple[Run, Trace]:
        run = load_run(self._job.play([with_held(step, self._held)], briefed=True)[0])
        return run, Trace.of(run, step.distinct_tapes[0])

    def _probe_gains(self, kp_nm_rad: float, inertia_kg_m2: float, cap_nm: float) -> Gains:
        kd_nm_s_rad = max(_BLIND_DAMPING_S * kp_nm_rad, 1.2 * math.sqrt(kp_nm_rad * inertia_kg_m2))
        noise_caps = noise_share(self._station, self._board, Gains(kp_nm_rad=kp_nm_rad, kd_nm_s_rad=kd_nm_s_rad))
        loudness = noise_caps / min(_PROBE_NOISE_CAPS, 2 * cap_nm / self._cap_nm)
        return Gains(kp_nm_rad=kp_nm_rad, kd_nm_s_rad=kd_nm_s_rad / max(1.0, loudness))

    def _probe(self, plan: Callable[[Common], Plan], gains: Gains, cap_nm: float) -> Trace:
        station = dataclasses.replace(self._station, gains=gains, rate_hz=self._probe_hz)
        run, trace = self._run(own_step("tune", TUNING, station, plan, min(cap_nm, self._cap_nm)))
        self._probe_ticks += run.record["timing"]["ticks"]
        self._probe_gaps += run.record["timing"]["ticks_unsampled"]
        return trace

    def _steady_rate_hz(self) -> int:
        """The probes have tried the link for far longer than preflight did. Gaps grow with the frames sent."""
        rate_hz, gaps_per_hz = self._station.rate_hz, self._probe_gaps / self._probe_ticks / self._probe_hz
        while rate_hz > MIN_RATE_HZ and gaps_per_hz * rate_hz > _USUAL_GAP_SHARE:
            rate_hz = max(MIN_RATE_HZ, rate_hz // 2)
        return rate_hz

    def _slides(self) -> tuple[Trace, Sliding]:
        """Ever harder until the shaft moves, and then ever further and stiffer until it follows.

        The first are short and stiff. An arm that stands upright is a spring that pushes outward, and under a
        softer loop it would topple as soon as it broke away.
        """
        pull_nm, inertia_kg_m2 = _FIRST_PULL_SHARE * self._cap_nm, 0.0
        reach_rad, is_short = self._short_reach_rad(pull_nm), True
        for _ in range(_MOST_SLIDES):
            trace = self._slide(reach_rad, pull_nm, inertia_kg_m2)
            if not trace.has_moved(self._step_rad):
                self._job.tell(Learned(f"{trace.peak_nm:.3g} N·m: the shaft stands."))
                if pull_nm >= _LAST_PULL_SHARE * self._cap_nm:
                    raise refusals.never_moved(trace.peak_nm, self._cap_nm)
                share = min(max(_PULL_GROWTH * pull_nm / self._cap_nm, _SECOND_PULL_SHARE), _LAST_PULL_SHARE)
                pull_nm = share * self._cap_nm
                reach_rad = self._short_reach_rad(pull_nm) if is_short else reach_rad
                continue
            self._job.tell(Learned(f"{trace.peak_nm:.3g} N·m: the shaft moves, {trace.lag_rad:.3f} rad behind."))
            rough = estimates.sliding(trace, known_kg_m2=inertia_kg_m2)
            if reach_rad == self._reach_rad and trace.lag_rad < _FOLLOWS_SHARE * reach_rad:
                return trace, rough
            if reach_rad == self._reach_rad and trace.peak_nm > _LAST_PULL_SHARE * self._cap_nm:
                raise refusals.cap_too_low(self._cap_nm, self._cap_nm, "to follow even a small probe")
            least_nm_rad, most_nm_rad = estimates.toppling_nm_rad(trace, self._step_rad)
            further_rad = self._further_rad(reach_rad, trace.peak_nm, least_nm_rad)
            needed_nm = max(trace.peak_nm, min(most_nm_rad * further_rad, _MOST_STIFFENING * trace.peak_nm))
            pull_nm = min(_PULL_GROWTH * further_rad / reach_rad * pull_nm, 5 * needed_nm)
            reach_rad, is_short, inertia_kg_m2 = further_rad, False, rough.inertia_kg_m2
        raise refusals.never_followed(trace.lag_rad, reach_rad)

    def _further_rad(self, reach_rad: float, peak_nm: float, toppling_nm_rad: float) -> float:
        """Never further than where the cap could bring a toppling load back from."""
        held_rad = reach_rad + (self._cap_nm - peak_nm) / toppling_nm_rad if toppling_nm_rad else math.inf
        wanted_rad = min(_REACH_GROWTH * reach_rad, self._reach_rad)
        if held_rad < min(_LEAST_REACH_GROWTH * reach_rad, wanted_rad):
            needed_nm = peak_nm + toppling_nm_rad * (self._amplitude_rad - reach_rad)
            raise refusals.cap_too_low(needed_nm, self._cap_nm, "to hold a load that topples")
        return min(held_rad, wanted_rad)

    def _short_reach_rad(self, pull_nm: float) -> float:
        """It is also too short for an undamped shaft to swing back into a stop."""
        stiff_rad = min(pull_nm / (_LEAST_KP_CAPS_PER_RAD * self._cap_nm), STOP_SIDE_TOLERANCE_RAD)
        seen_rad = max(self._least_reach_rad, min(_LEAST_STEPS * self._step_rad, STOP_SIDE_TOLERANCE_RAD))
        return min(max(stiff_rad, seen_rad, 2 * STILL_WITHIN_RAD), self._reach_rad)

    def _slide(self, reach_rad: float, pull_nm: float, inertia_kg_m2: float) -> Trace:
        def plan(common: Common) -> Plan:
            return probes.slide(self._station, common, reach_rad)

        return self._probe(plan, self._probe_gains(pull_nm / reach_rad, inertia_kg_m2, 2 * pull_nm), 2 * pull_nm)

    def _shake(self, followed: Trace, rough: Sliding) -> tuple[Sliding, Inertia]:
        # If all of the pull came from a spring, it would grow with the reach.
        within_cap_rad = self._reach_rad * max(1.0, 0.85 * self._cap_nm / followed.peak_nm)
        reach_rad = min(0.6 * self._amplitude_rad, within_cap_rad)
        spare_nm = max(self._cap_nm - followed.peak_nm, 0.1 * self._cap_nm)
        kp_nm_rad = followed.peak_nm / min(0.1 * reach_rad, 0.3 * self._station.following_error_rad)
        slide_rad_s2 = followed.tape.peak_speed_rad_s**2 * 2 / self._reach_rad
        most_kg_m2 = max(rough.inertia_kg_m2, _HIDDEN_SHARE * followed.peak_nm / slide_rad_s2)
        shake = probes.Shake(
            self._station, reach_rad, kp_nm_rad, rough.friction_nm, rough.inertia_kg_m2, spare_nm, most_kg_m2
        )
        gains = self._probe_gains(kp_nm_rad, rough.inertia_kg_m2, self._cap_nm)
        trace = self._probe(shake.plan, gains, self._cap_nm)
        found = estimates.sliding_with(trace, None)
        if not (inertia := felt_inertia(trace, gains, found, lags_of(self._board), self._step_rad)):
            raise refusals.no_inertia(self._step_rad)
        sliding = dataclasses.replace(found, inertia_kg_m2=inertia.likely_kg_m2)
        load_nm = sliding.load_within_nm(self._station.free_sign * self._amplitude_rad)
        words = f"Friction {sliding.friction_nm:.3g} N·m, load up to {load_nm:.2g} N·m"
        self._job.tell(Learned(f"{words}, inertia {inertia.likely_kg_m2:.2g} kg·m²."))
        if load_nm > sliding.friction_nm and self._station.on_interrupt == "stop":
            self._job.tell(Learned("That load falls when the motor goes limp. Declare it under [load] in the station."))
        return sliding, inertia

    def _trials(self, sliding: Sliding, inertia: Inertia, slid_nm: float) -> Tuning:
        amplitude_rad = self._amplitude_rad
        load_nm = sliding.load_within_nm(self._station.free_sign * amplitude_rad)
        inertial_nm = inertia.likely_kg_m2 * amplitude_rad / 2 * (math.pi / _TRIAL_S) ** 2
        # Setting off, the shaft meets friction and inertia. Arriving, its inertia helps it against the load.
        needed_nm = sliding.friction_nm + max(load_nm, inertial_nm + abs(sliding.load_nm))
        if sliding.load_nm_rad < 0.0:  # But a load that topples must be braked as well.
            needed_nm = sliding.friction_nm + load_nm + inertial_nm
        if needed_nm > self._cap_nm:
            raise refusals.cap_too_low(
                needed_nm, self._cap_nm, f"for its friction, load and inertia over {amplitude_rad:g} rad"
            )
        chooser = GainChooser(self._station, self._board, inertia.least_kg_m2, inertia.likely_kg_m2, inertia.most_kg_m2)
        error_nm = math.hypot(sliding.friction_nm, 0.6 * load_nm, 0.6 * inertial_nm)

        def gains_for(error_nm: float) -> Gains:
            return chooser.nearest(*(error_nm / (share * amplitude_rad) for share in (AIMED_ERROR, GOOD_ERROR)))

        gains, rate_hz = gains_for(error_nm), self._steady_rate_hz()
        if (lag_rad := max(needed_nm, slid_nm) / gains.kp_nm_rad) > self._station.following_error_rad:
            raise self._cannot_track(gains, f"the shaft would lag by {lag_rad:.3g} rad")
        for _ in range(_MOST_TRIALS):
            tried, station = gains, dataclasses.replace(self._station, gains=gains, rate_hz=rate_hz)
            played = dataclasses.replace(station, rate_hz=min(rate_hz, self._most_hz))
            run, trace = self._run(_trial_step(played, amplitude_rad))
            error_rad, timing = run.record["tracking"]["error_rms_rad"], run.record["timing"]
            if error_rad >= GOOD_ERROR * amplitude_rad:
                stiffer = gains_for(error_rad * gains.kp_nm_rad)
                gains = stiffer if stiffer.kp_nm_rad > 1.1 * gains.kp_nm_rad else gains
            if timing["ticks_unsampled"] > link_checks.EASY_SHARE_UNSAMPLED * timing["ticks"]:
                rate_hz = max(MIN_RATE_HZ, rate_hz // 2)
            if (gains, rate_hz) == (tried, station.rate_hz):
                break
        self._judge_trial(run, trace, tried)
        station = _with_accel_limit(_with_breakaway(station, trace), sliding.friction_nm + load_nm, inertia)
        return Tuning(station, self._board, amplitude_rad, sliding, error_rad, self._job.paths)

    def _judge_trial(self, run: Run, trace: Trace, gains: Gains) -> None:
        share, verdict = run.record["tracking"]["error_rms_rad"] / self._amplitude_rad, judge(run.record)
        if share >= WORST_ERROR and trace.peak_nm > _LAST_PULL_SHARE * self._cap_nm:
            raise refusals.cap_too_low(self._cap_nm, self._cap_nm, "to follow the trial tape")
        if share >= WORST_ERROR:
            raise self._cannot_track(gains, f"the tracking error is {share:.1%} of the amplitude")
        if verdict.name != USABLE:
            raise refusals.unusable_trial(verdict)

    def _cannot_track(self, gains: Gains, outcome: str) -> Refused:
        return refusals.cannot_track(gains, outcome, self._step_rad, self._board.encoder.filter_rad_s)


def _with_breakaway(station: Station, trial: Trace) -> Station:
    """Well above all that the trial needed, within what the gains can pull, and never above what it was."""
    assert station.gains
    most_nm = rounded_down(station.gains.kp_nm_rad * station.following_error_rad)
    breakaway_nm = min(rounded_up(BREAKAWAY_ROOM * trial.peak_nm), most_nm)
    if breakaway_nm >= station.breakaway_nm:
        return station
    return dataclasses.replace(station, limits=dataclasses.replace(station.limits, breakaway_nm=breakaway_nm))


def _with_accel_limit(station: Station, steady_nm: float, inertia: Inertia) -> Station:
    """The kinds fill a share of this limit. A heavy load must follow that within the cap and the travel's margin."""
    assert station.gains
    spare_nm = _ACCEL_OVER_CAP * (station.limits.cap_nm - steady_nm)
    most_rad_s2 = min(spare_nm, station.gains.kp_nm_rad * station.travel_margin_rad) / inertia.likely_kg_m2
    most_rad_s2 = rounded_up(max(most_rad_s2, _FROZEN_ACCEL_PER_RAD * station.limits.amplitude_rad))
    if most_rad_s2 >= station.max_accel_rad_s2:
        return station
    return dataclasses.replace(station, limits=dataclasses.replace(station.limits, max_accel_rad_s2=most_rad_s2))
