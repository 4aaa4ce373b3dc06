"""From stations to twins, under one lock: record, fit, choose what to run next, and only at the end test."""

import dataclasses
import math
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acquire.backends.held_joints import in_limb
from acquire.bench.campaign import in_campaign
from acquire.bench.flags import JobFlags
from acquire.bench.groups import group_step
from acquire.bench.job import Job
from acquire.bench.resume import Remainder, played_s, remainder, what_is_left
from acquire.bench.station_edit import write_tuned
from acquire.bench.steps import Step, find_kind
from acquire.data.dataset import datasets
from acquire.data.log import Log
from acquire.errors import AcquireError, BadInput
from acquire.evidence.record import HOLDING
from acquire.identify.fit import Fit, FreshFit
from acquire.identify.fit import identify as fit_logs
from acquire.identify.setting import Setting
from acquire.judge import classes
from acquire.kinds.multisine import SPEED_ROOM
from acquire.plan.rack import Rack
from acquire.plan.station import MAX_RATE_HZ, Station
from acquire.plan.tape import AT_REST_RAD_S
from acquire.planner.experiments import Experiment, first_round, tests_of
from acquire.planner.planner import Planner
from acquire.protocol.board import Board
from acquire.protocol.frames import WATCHDOG_S
from acquire.review.ledger import read_ledger
from acquire.scorecard.fitting import pooled_fit
from acquire.session.events import Learned, Observer
from acquire.session.host.signals import Interrupts
from acquire.twin.schema import MotorKey
from acquire.workflows.probes import least_reach_rad
from acquire.workflows.tune import MOST_TUNING_S, RISING_GAINS, check_it_can_be_saved, tune_within, with_gentle_gains

_CAMPAIGN = "identify"
_FIRST_TEST_STEP = 90
_FULL_SIZE_FROM_S = 360.0  # With less time, the first round and the tests are shortened.
_ROUND_S = 50.0
_BETWEEN_RUNS_S = 1.0
_FIT_S_PER_S = 0.3  # About what a fit takes, for each second of its runs, until one has been timed.
_LONGEST_SWING_S = 30.0


@dataclass(frozen=True)
class Request:
    stations: Sequence[Station]
    flags: JobFlags  # Its `out` is the folder of the evidence.
    rack: Rack
    most_s: float  # For each motor.
    resume: bool
    held: Sequence[Station] = ()  # While each of the others is measured.

    @property
    def folder(self) -> Path:
        assert self.flags.out
        return self.flags.out


def identify(
    request: Request, observer: Observer, interrupts: Interrupts
) -> tuple[list[Path], dict[MotorKey, list[FreshFit]]]:
    """The runs that were made, and each motor's fits, round by round."""
    for station in (station for station in request.held if not station.gains):
        raise BadInput(
            f"Station {station.can_id} has no gains to be held with. "
            f"Support the limb or hold the rest of it, and run: acquire tune --can-id {station.can_id}"
        )
    for station in (station for station in request.stations if not station.gains):
        check_it_can_be_saved(station, request.rack, dry_run=request.flags.dry_run)
    # One rate must serve them all, and the experiments are rehearsed at it.
    slowest_hz = min((station.rate_hz for station in request.held), default=MAX_RATE_HZ)
    stations = [dataclasses.replace(station, rate_hz=min(station.rate_hz, slowest_hz)) for station in request.stations]
    request = dataclasses.replace(request, stations=stations)
    outlines = [_outline(station, request.held) for station in request.stations]
    earlier = Remainder([], {}, [], set())
    if request.resume:
        earlier = remainder(outlines, request.folder, dry_run=request.flags.dry_run, tunes=True)
    job = Job(request.flags, request.rack, observer, earlier.last_runs)
    began = earlier.attempt[0]["campaign"]["began"] if earlier.attempt else time.time()
    motors = [_Motor(job, request, station, began, earlier, interrupts) for station in request.stations]
    with job.opened(outlines, interrupts):
        checked = job.check(outlines)
        for outline, station in zip(outlines, request.stations, strict=True):
            job.brief(outline, checked, _facts(station, request))
        for motor in motors:
            motor.identify(checked[motor.key[0]].board)
    return job.paths, {motor.key: motor.fits for motor in motors}


def _step(experiment: Experiment, station: Station, held: Sequence[Station], began: float, number: int) -> Step:
    by_id = {other.can_id: other for other in held}
    given = {"can_id": station.can_id, **experiment.options} | ({"hold": list(by_id)} if held else {})
    step = group_step(find_kind(experiment.kind), station, given, by_id.__getitem__)
    return in_campaign(step, {"name": _CAMPAIGN, "began": began, "step": number})


def _outline(station: Station, held: Sequence[Station]) -> Step:
    """Stands for every run to come: the whole travel, the whole speed, and a release if there can be one."""
    planned = station if station.gains else with_gentle_gains(station)
    kinds = ["gravity", "multisine", *(["swing"] if station.can_swing else [])]
    steps = [_step(Experiment(kind, {}), planned, held, 0.0, 0) for kind in kinds]
    lead, *partners = (
        dataclasses.replace(axis, runs={step.kind: step.axes[at].runs[""] for step in steps})
        for at, axis in enumerate(steps[0].axes)
    )
    return dataclasses.replace(lead, kind=_CAMPAIGN, partners=tuple(partners))


def _facts(station: Station, request: Request) -> dict[str, str]:
    top_rad_s = SPEED_ROOM * station.planned_speed_rad_s if station.gains else station.planned_speed_rad_s
    in_turn = f" for each of {len(request.stations)} motors in turn" if len(request.stations) > 1 else ""
    plan = f"identify: rounds of runs for up to {request.most_s / 60:g} min{in_turn}, plus any cooling"
    within = f", within {station.limits.clearance_rad:g} rad of clearance" if station.limits.clearance_rad else ""
    facts = {
        "Plan": f"{plan}. It STARTS AGAIN after each fit",
        "Peak speed": f"up to {top_rad_s:.2f} rad/s; the limit is {station.limits.max_speed_rad_s:g}",
        "If the host dies": f"it runs on for up to {top_rad_s * WATCHDOG_S:.3f} rad{within}, and is not held",
    }
    return facts if station.gains else facts | {"Gains": f"{RISING_GAINS}. The station's file gets what tune finds"}


class _Motor:
    def __init__(
        self,
        job: Job,
        request: Request,
        station: Station,
        began: float,
        earlier: Remainder,
        interrupts: Interrupts,
    ) -> None:
        self._job, self._request, self._interrupts = job, request, interrupts
        self._station, self._began, self._done = station, began, earlier.done
        own = (record for record in earlier.attempt if record["can_id"] == station.can_id and "board" in record)
        self._earlier = [record for record in own if record.get("purpose") != HOLDING]
        self._share = min(1.0, request.most_s / _FULL_SIZE_FROM_S)
        self._fit_s_per_s = 0.0 if request.flags.fast else _FIT_S_PER_S  # In virtual time only motion counts.
        self.key, self._trained_s = (station.can_id, request.flags.dry_run), 0.0
        self.fits: list[FreshFit] = []
        self._check_time()

    def _check_time(self) -> None:
        first_s = self._seconds(self._first_steps())
        needed_s = first_s * (1 + self._fit_s_per_s) + self._seconds(self._test_steps(None))
        needed_s += 0.0 if self._station.gains else MOST_TUNING_S
        if needed_s > self._request.most_s:
            minutes = math.ceil(needed_s / 60)
            raise BadInput(
                f"CAN {self._station.can_id} needs about {minutes} min for one round and its tests. "
                f"Give --max-minutes {minutes + 1} or more."
            )

    def identify(self, board: Board) -> None:
        self.key, self._least_travel_rad = (
            (self._station.can_id, board.simulated),
            least_reach_rad(self._station, board),
        )
        spent_s = sum(played_s(record) + _BETWEEN_RUNS_S for record in self._earlier)
        self._ends_s = self._job.now_s() + self._request.most_s - spent_s
        if not self._station.gains:
            self._tune()
        self._play(self._first_steps())
        number = max((record["campaign"]["step"] for record in self._earlier), default=0)
        is_testing, number = number >= _FIRST_TEST_STEP, max(number, len(first_round(self._share)))
        while True:
            planner = self._fit()
            tests = self._test_steps(planner)
            if is_testing or not (experiments := self._next_round(planner, tests, _FIRST_TEST_STEP - 1 - number)):
                break
            self._play([self._step(experiment, number + at) for at, experiment in enumerate(experiments, 1)])
            number += len(experiments)
        if self._seconds(tests) > self._ends_s - self._job.now_s():  # The others were allowed for from the start.
            tests = [step for step in tests if step.kind != "swing"]
        if (late_s := self._job.now_s() + self._seconds(tests) - self._ends_s) > 0:
            self._say(f"The fit was slow, so the tests WILL END {late_s:.0f} s AFTER the time that was given.")
        self._say("Testing, on tapes that no fit has seen.")
        self._play(tests)

    def _say(self, words: str) -> None:
        self._job.tell(Learned(f"CAN {self._station.can_id}: {words}"))

    def _tune(self) -> None:
        request, before = self._request, self._station
        tuning = tune_within(self._job, before, request.held, briefed=True)
        self._station = tuning.station
        if tuning.suits_the_file(before, request.rack, dry_run=request.flags.dry_run):
            write_tuned(
                path := request.rack.path(before.can_id), before, tuning.station, simulated=tuning.board.simulated
            )
            self._say(f"Wrote what tuning found to {path}.")
        else:
            self._say("These gains suit the simulator, so the station's file is left as it is.")

    def _step(self, experiment: Experiment, number: int) -> Step:
        return _step(experiment, self._station, self._request.held, self._began, number)

    def _first_steps(self) -> list[Step]:
        return [self._step(experiment, at) for at, experiment in enumerate(first_round(self._share), 1)]

    def _test_steps(self, planner: Planner | None) -> list[Step]:
        """Of each class, the largest that the twin gets through. With no twin yet, they only show their length."""
        seeds, steps = random.Random(f"{self._began} {self._station.can_id}"), []
        for number, name in enumerate(classes.classes_for(self._station), _FIRST_TEST_STEP):
            tests = tests_of(name, seeds.randrange(10**6, 10**9), round(max(2.5, 6 * self._share), 1))
            found = next(filter(None, (self._rehearsed(test, planner) for test in tests)), None)
            steps += [self._step(found, number)] if found else []
        return steps

    def _rehearsed(self, test: Experiment, planner: Planner | None) -> Experiment | None:
        tape = test.tape(self._station)
        if not (tape and planner):
            return test if tape and test.kind != "swing" else None
        if not (log := planner.rehearse(tape)) or test.kind != "swing":
            return test if log else None
        # A swing is waited for as long as it may take, and the time for that must be kept.
        speeds_rad_s = np.abs(np.gradient(log.position_rad[tape.kp_scale == 0])) * tape.rate_hz
        wait_s = math.ceil(2 * np.flatnonzero(speeds_rad_s > AT_REST_RAD_S).max(initial=0) / tape.rate_hz + 3)
        return test.with_options(wait_s=wait_s) if wait_s <= _LONGEST_SWING_S else None

    def _seconds(self, steps: Sequence[Step]) -> float:
        moving_s = sum(tape.duration_s + _BETWEEN_RUNS_S for step in steps for tape in step.runs.values())
        return moving_s + self._request.flags.countdown

    def _play(self, steps: Sequence[Step]) -> None:
        """All but the runs that an earlier attempt has left usable, and those too small for a coarse encoder."""
        steps = [step for step in steps if np.ptp(step.distinct_tapes[0].path_rad()) >= self._least_travel_rad]
        if left := list(filter(None, (what_is_left(step, self._done) for step in steps))):
            self._job.play(left, briefed=True)
            self._job.settle()

    def _fit(self) -> Planner:
        """Every run has ended with a confirmed STOP, so the motor is limp meanwhile."""
        began_s, can_id = self._job.now_s(), self._station.can_id
        self._job.count_down_again()
        self._say("Fitting. The motor is limp, and WILL MOVE AGAIN.")
        motors = datasets(read_ledger([self._request.folder]), self._request.rack)
        dataset = next(motor for motor in motors if motor.key == self.key)  # The folder may hold a newer rehearsal.

        def fitted(logs: list[Log], setting: Setting) -> Fit:
            same = [fit for fit in self.fits if fit.trained_on == tuple(log.name for log in logs)]
            return same[-1] if same else fit_logs(logs, setting, (), lambda *_: self._interrupts.check())

        if not isinstance(fit := pooled_fit(dataset, in_limb(dataset).logs, (), fitted).fit, FreshFit):
            raise AcquireError(
                f"No run of CAN {can_id} is usable, so nothing can be fitted. See: acquire runs {self._request.folder}"
            )
        self._is_stuck = fit in self.fits
        self.fits += [] if self._is_stuck else [fit]
        planner = Planner(fit, self._station)
        _ = planner.forecasts  # They are part of the time that a fit takes.
        measured = sum(term.status == "measured" for term in fit.terms.values())
        self._say(f"Round {len(self.fits)}: {measured} terms are measured.")
        self._trained_s = sum(run.log.duration_s for run in fit.solution.problem.residuals)
        self._fit_s_per_s = (self._job.now_s() - began_s) / self._trained_s
        return planner

    def _next_round(self, planner: Planner, tests: Sequence[Step], most_runs: int) -> list[Experiment]:
        """Time is kept for the round's fit, which may be slower than the last, and for the tests."""
        fit_s_per_s = 1.3 * self._fit_s_per_s
        left_s = (
            self._ends_s - self._job.now_s() - self._seconds(tests) - self._seconds([]) - fit_s_per_s * self._trained_s
        )
        most_s = min(_ROUND_S, left_s / (1 + fit_s_per_s))
        chosen = [] if self._is_stuck else planner.next_round(most_s)[:most_runs]
        if not chosen:
            is_late = most_s < _ROUND_S and planner.next_round(_ROUND_S)
            why = "The time is up." if is_late else "Another round would not help."
            self._say("The last round left no usable run." if self._is_stuck else why)
        return [forecast.experiment for forecast in chosen]
