"""One motor's rounds within `identify`: what is played, fitted and tested, in the time that there is."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acquire.backends.held_joints import in_limb
from acquire.bench.campaign import in_campaign
from acquire.bench.flags import JobFlags
from acquire.bench.groups import group_step
from acquire.bench.job import Job
from acquire.bench.resume import Remainder, played_s, what_is_left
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
from acquire.plan.rack import Rack
from acquire.plan.station import Station
from acquire.plan.tape import AT_REST_RAD_S
from acquire.planner.experiments import Experiment, first_round, tests_of
from acquire.planner.limits import GAINS, STEP_SHARES, heating, lunges, policies, robot_tests
from acquire.planner.planner import Planner
from acquire.review.ledger import read_ledger
from acquire.scorecard.fitting import pooled_fit
from acquire.session.checks.plan import plan_findings, soft_gain_findings
from acquire.session.events import Learned
from acquire.session.host.signals import Interrupts
from acquire.session.preflight import Preflight
from acquire.workflows.probes import least_reach_rad
from acquire.workflows.tune import MOST_TUNING_S, tune_within

CAMPAIGN = "identify"
_FIRST_LIMIT_STEP, _FIRST_TEST_STEP, _STEPS_APART = 70, 90, 10
_MOST_LUNGES = 2
_FULL_SIZE_FROM_S = 360.0  # With less time, the first round and the tests are shortened.
_LIMITS_FROM_S = 420.0
_ROUND_S = 50.0
_LIMIT_STEP_S, _ROBOT_TESTS_S = 70.0, 120.0  # About the most that each takes.
_BETWEEN_RUNS_S = 1.0
_FIT_S_PER_S = 0.3  # About what a fit takes, for each second of its runs, until one has been timed.
_LONGEST_SWING_S = 30.0
_HEADROOM_C = 8.0  # Less than a campaign keeps, since these steps are short.
_TOO_HARD = ("stall", "oscillation", "overspeed", "travel", "fault", "temperature")  # Reasons for an abort.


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

    @property
    def goes_to_limits(self) -> bool:
        return self.most_s >= _LIMITS_FROM_S


def step_of(experiment: Experiment, station: Station, held: Sequence[Station], began: float, number: int) -> Step:
    by_id = {other.can_id: other for other in held}
    given = {"can_id": station.can_id, **experiment.options} | ({"hold": list(by_id)} if held else {})
    step = group_step(find_kind(experiment.kind), station, given, by_id.__getitem__)
    cool_to_c = station.limits.max_temperature_c - _HEADROOM_C
    return in_campaign(step, {"name": CAMPAIGN, "began": began, "step": number}, cool_to_c)


class Rounds:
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

    def identify(self, checked: Preflight) -> None:
        self._checked, self.key = checked, (self._station.can_id, checked.board.simulated)
        spent_s = sum(played_s(record) + _BETWEEN_RUNS_S for record in self._earlier)
        self._ends_s = self._job.now_s() + self._request.most_s - spent_s
        if not self._station.gains:
            self._tune()
        self._play(self._first_steps())
        planner = self._train()
        tests, robots = self._test_steps(planner), self._robot_steps(planner)
        if self._seconds([*tests, *robots]) > self._left_s:  # The others were allowed for from the start.
            tests = [step for step in tests if step.kind != "swing"]
        if (late_s := self._seconds([*tests, *robots]) - self._left_s) > 0:
            self._say(
                f"Fitting or cooling was slow, so the tests WILL END {late_s:.0f} s AFTER the time that was given."
            )
        if not self._request.goes_to_limits:
            self._say(f"It stays well within its limits. To go to them takes --max-minutes {_LIMITS_FROM_S / 60:g}.")
        self._say("Testing, on tapes that no fit has seen.")
        self._play([*tests, *robots])

    @property
    def _left_s(self) -> float:
        return self._ends_s - self._job.now_s()

    def _train(self) -> Planner:
        """Each step toward the limits is rehearsed on a twin that has seen the one before."""
        numbers = [0, *(record["campaign"]["step"] for record in self._earlier)]
        number = max(
            len(first_round(self._station, self._share)), *(number for number in numbers if number < _FIRST_LIMIT_STEP)
        )
        shares = dict(zip(range(_FIRST_LIMIT_STEP, _FIRST_TEST_STEP, _STEPS_APART), STEP_SHARES, strict=True))
        ahead = [first for first in shares if self._request.goes_to_limits and max(numbers) < first + _STEPS_APART]
        planner = self._fit()
        while max(numbers) < _FIRST_TEST_STEP:
            harder = self._limit_steps(planner, shares[first := ahead.pop(0)], first, not ahead) if ahead else []
            testing_s = self._seconds(self._test_steps(planner)) + _ROBOT_TESTS_S * self._request.goes_to_limits
            to_come_s = self._seconds(harder) + _LIMIT_STEP_S * len(ahead)
            kept_s = testing_s + to_come_s + self._fit_s(to_come_s) + len(ahead) * self._fit_s(self._seconds(harder))
            experiments = self._next_round(
                planner, kept_s, _FIRST_LIMIT_STEP - 1 - number, is_last=not (harder or ahead)
            )
            if steps := [
                *(self._step(experiment, number + at) for at, experiment in enumerate(experiments, 1)),
                *harder,
            ]:
                self._play(steps)
                number += len(experiments)
                if not ahead and harder and self._left_s < testing_s + self._fit_s(self._seconds(steps)):
                    self._say("The time is up.")  # The scorecard will fit these runs.
                    break
                planner = self._fit()
            elif not ahead:
                break
        return planner

    def _limit_steps(self, planner: Planner, share: float, first: int, is_last: bool) -> list[Step]:
        numbered = list(
            enumerate(lunges(planner.rehearse, share, role="train", seed=first, duration_s=8 if is_last else 4), first)
        )
        others = heating(planner.rehearse) if is_last else policies(planner.rehearse, share, role="train", seed=first)
        # An earlier attempt planned by another twin, so its tapes differ.
        done = {number for number, _, axes in self._done if axes[0][0] == self._station.can_id}
        numbered = [pair for pair in (*numbered, *enumerate(others, first + _MOST_LUNGES)) if pair[0] not in done]
        if steps := self._allowed(self._step(experiment, number) for number, experiment in numbered):
            self._say(f"Going up to {share:.0%} of the cap and of the speed limit, as far as the load allows.")
        return steps

    def _robot_steps(self, planner: Planner) -> list[Step]:
        seed, steps = random.Random(f"{self._began} {self._station.can_id} robot").randrange(10**6, 10**9), []
        for at, gain in enumerate(GAINS if self._request.goes_to_limits else (), 1):
            tests = enumerate(robot_tests(planner.rehearse, gain, seed + at), _FIRST_TEST_STEP + at * _STEPS_APART)
            if not (allowed := self._allowed(self._step(test, number) for number, test in tests)):
                self._say(f"It is not tested at {gain:g}× its gains, where it might not hold steady.")
            steps += allowed
        return steps

    def _allowed(self, steps: Iterable[Step]) -> list[Step]:
        """Those that preflight would pass, and that come before any of their kind which a guard has ended."""
        checked, allowed = self._checked, []
        aborted = (record for record in self._earlier if record.get("abort"))
        ended = [
            (record["kind"], record["campaign"]["step"]) for record in aborted if record["abort"]["reason"] in _TOO_HARD
        ]
        for step in steps:
            findings = [
                *plan_findings(
                    self._station, checked.board, checked.origin.position_rev, step.distinct_tapes, lambda _: None
                ),
                *soft_gain_findings(self._station, checked.board, step.distinct_tapes, checked.exchanger.commands),
            ]
            if any(kind == step.kind and number <= (step.campaign or {})["step"] for kind, number in ended):
                self._say(f"A guard ended a {step.kind} before, so {step.stem} is left out.")
            elif refusal := next((finding for finding in findings if finding.level == "fail"), None):
                self._say(f"{step.stem} is left out. {refusal.message}")
            else:
                allowed.append(step)
        return allowed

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
        return step_of(experiment, self._station, self._request.held, self._began, number)

    def _first_steps(self) -> list[Step]:
        return [self._step(experiment, at) for at, experiment in enumerate(first_round(self._station, self._share), 1)]

    def _test_steps(self, planner: Planner | None) -> list[Step]:
        """Of each class, the largest that the twin gets through. With no twin yet, they only show their length."""
        seeds, steps = random.Random(f"{self._began} {self._station.can_id}"), []
        for number, name in enumerate(
            (name for name in classes.classes_for(self._station) if name in classes.EVERYDAY), _FIRST_TEST_STEP
        ):
            tests = tests_of(name, seeds.randrange(10**6, 10**9), round(max(2.5, 6 * self._share), 1))
            found = next(filter(None, (self._rehearsed(test, planner) for test in tests)), None)
            steps += [self._step(found, number)] if found else []
        return steps

    def _rehearsed(self, test: Experiment, planner: Planner | None) -> Experiment | None:
        tape = test.tape(self._station)
        if not (tape and planner):
            return test if tape and test.kind != "swing" else None
        if not ((rehearsal := planner.rehearse(test)) and rehearsal.is_within() and rehearsal.stays_cool):
            return None
        if test.kind != "swing":
            return test
        # A swing is waited for as long as it may take, and the time for that must be kept.
        speeds_rad_s = np.abs(np.gradient(rehearsal.log.position_rad[tape.kp_scale == 0])) * tape.rate_hz
        wait_s = math.ceil(2 * np.flatnonzero(speeds_rad_s > AT_REST_RAD_S).max(initial=0) / tape.rate_hz + 3)
        return test.with_options(wait_s=wait_s) if wait_s <= _LONGEST_SWING_S else None

    def _seconds(self, steps: Sequence[Step]) -> float:
        moving_s = sum(tape.duration_s + _BETWEEN_RUNS_S for step in steps for tape in step.runs.values())
        return moving_s + self._request.flags.countdown

    def _play(self, steps: Sequence[Step]) -> None:
        """All but the runs that an earlier attempt has left usable, and those too small for a coarse encoder."""
        least_rad = least_reach_rad(self._station, self._checked.board)
        steps = [step for step in steps if np.ptp(step.distinct_tapes[0].path_rad()) >= least_rad]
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
        self._trained_s = sum(run.log.duration_s for run in fit.solution.problem.misfits)
        self._fit_s_per_s = (self._job.now_s() - began_s) / self._trained_s
        return planner

    def _fit_s(self, more_s: float) -> float:
        """With this much more to train on. It may be slower than the last."""
        return 1.3 * self._fit_s_per_s * (self._trained_s + more_s)

    def _next_round(self, planner: Planner, kept_s: float, most_runs: int, *, is_last: bool) -> list[Experiment]:
        """Of the time that is left, so much is kept for other things."""
        most_s = min(_ROUND_S, (self._left_s - kept_s) / (1 + 2 * (self._fit_s(1.0) - self._fit_s(0.0))))
        chosen = [] if self._is_stuck else planner.next_round(most_s)[:most_runs]
        if is_last and not chosen:
            is_late = most_s < _ROUND_S and planner.next_round(_ROUND_S)
            why = "The time is up." if is_late else "Another round would not help."
            self._say("The last round left no usable run." if self._is_stuck else why)
        return [forecast.experiment for forecast in chosen]
