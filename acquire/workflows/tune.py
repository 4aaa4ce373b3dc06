"""From a bound station to its gains, in rounds under one lock, one origin and one countdown."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from acquire.bench.flags import JobFlags
from acquire.bench.groups import with_held
from acquire.bench.job import Job
from acquire.bench.station_edit import check_station_writable
from acquire.bench.steps import Step
from acquire.bus.board import with_settings
from acquire.errors import Aborted
from acquire.plan.rack import Rack
from acquire.plan.station import DEFAULT_RATE_HZ, MAX_RATE_HZ, MIN_RATE_HZ, Gains, Sim, Station
from acquire.protocol.board import Board
from acquire.session.checks import link as link_checks
from acquire.session.events import Observer
from acquire.session.host.signals import Interrupts
from acquire.session.preflight import group_tick_s, look
from acquire.workflows import probes
from acquire.workflows.estimates import Sliding
from acquire.workflows.explorer import Explorer
from acquire.workflows.gains import FEEDFORWARD_KEY
from acquire.workflows.survey import Survey
from acquire.workflows.trials import Trials, trial_amplitude_rad, trial_step

_GENTLE_PULL_SHARE = 1 / 768  # Of the cap.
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
    kp_nm_rad = _GENTLE_PULL_SHARE * station.limits.cap_nm / trial_amplitude_rad(station)
    gains, limits = Gains(kp_nm_rad=kp_nm_rad, kd_nm_s_rad=1e-6), dataclasses.replace(station.limits, breakaway_nm=None)
    return dataclasses.replace(station, gains=gains, limits=limits, rate_hz=MIN_RATE_HZ)


def _outline(station: Station, held: Sequence[Station]) -> Step:
    return with_held(trial_step(with_gentle_gains(station), trial_amplitude_rad(station)), held)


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
    explorer, amplitude_rad = (
        Explorer(job, station, probes.step_rad(station, board), held),
        trial_amplitude_rad(station),
    )
    survey = Survey(job, explorer, station, board, amplitude_rad, min(probe_hz, DEFAULT_RATE_HZ, most_hz))
    survey.check_board()
    if not briefed:
        job.brief(dataclasses.replace(outline, station=station), group, _OUTLINE)
    try:
        followed, rough = survey.slide_until_it_follows()
        sliding, inertia = survey.shake(followed, rough)
        trials = Trials(explorer, station, board, most_hz)
        tuned, error_rad = trials.play(sliding, inertia, followed.peak_nm, survey.steady_rate_hz())
    except Aborted as error:
        if station.limits.breakaway_nm and "limits.breakaway_nm" in str(error):
            error.add_note("If the shaft is free and its friction has grown, remove breakaway_nm and tune again.")
        raise
    return Tuning(tuned, board, amplitude_rad, sliding, error_rad, job.paths)
