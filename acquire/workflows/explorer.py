"""Going out in careful steps, for `tune` and `move`: no probe goes further than the last one showed to be safe."""

import dataclasses
from collections.abc import Sequence

from acquire.bench.groups import with_held
from acquire.bench.job import Job
from acquire.bench.steps import Step
from acquire.evidence.run import Run, load_run
from acquire.plan.station import Station
from acquire.session.events import Learned
from acquire.workflows.estimates import Trace
from acquire.workflows.load import FeltLoad, felt_load

_BLIND_GROWTH, _LEAST_GROWTH = 2.0, 1.2


class Explorer:
    def __init__(self, job: Job, station: Station, step_rad: float, held: Sequence[Station] = ()) -> None:
        self._job, self._station, self._step_rad, self._held = job, station, step_rad, held
        self.load: FeltLoad | None = None  # As it was last felt.
        self._has_warned = False

    def play(self, step: Step) -> tuple[Run, Trace]:
        """In a run that may raise a load, Ctrl-C treats it as a declared one, unless the station says otherwise."""
        (tape,), load = step.distinct_tapes, self.load
        is_felt = load and abs(load.load_nm) > load.harmless_nm  # A slope alone may be noise.
        may_slip = load and is_felt and load.slips_at(float(abs(tape.position_rad).max()))
        if may_slip and not (self._station.on_interrupt or self._station.load.can_fall):
            step = dataclasses.replace(step, station=dataclasses.replace(step.station, on_interrupt="sink"))
            if not self._has_warned:
                self._job.tell(Learned("That may be a load, so Ctrl-C now lets it down first. Twice stops at once."))
            self._has_warned = True
        run = load_run(self._job.play([with_held(step, self._held)], briefed=True)[0])
        return run, Trace.of(run, tape)

    def feel(self, trace: Trace, *, shows_inertia: bool) -> FeltLoad | None:
        load = felt_load(trace, self._step_rad, shows_inertia=shows_inertia)
        self.load = load or self.load
        return load

    def further_rad(self, reached_rad: float, wanted_rad: float, most_nm: float) -> float | None:
        """How far the shaft may go next, with this much torque to bring it back. None if no further is safe."""
        if self.load is None:
            return min(wanted_rad, _BLIND_GROWTH * reached_rad)
        safe_rad = self.load.safe_reach_rad(most_nm)
        return min(wanted_rad, safe_rad) if safe_rad >= min(wanted_rad, _LEAST_GROWTH * self.load.travel_rad) else None
