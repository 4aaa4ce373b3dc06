"""The probes of `move`, which show whether a shaft will stay where it is going."""

import math

from acquire.bench.job import Job
from acquire.bench.steps import Step, own_step
from acquire.errors import AcquireError, BadInput, Refused
from acquire.evidence.record import PARKING
from acquire.plan import Common, Plan, Station
from acquire.protocol.board import Board
from acquire.safety.limits import effective_gains
from acquire.session.events import Learned
from acquire.workflows import probes
from acquire.workflows.explorer import Explorer
from acquire.workflows.load import FeltLoad

_FIRST_REACH_RAD, _LEAST_REACH_RAD = 0.03, 0.012  # A shorter slide would show nothing of a load.
_GROWTH, _WARY_GROWTH, _GROWTH_WHILE_IT_STANDS, _LEAST_GAIN_RAD = 3.0, 2.0, 0.25, 0.001
_NEAR_ENOUGH = 0.8  # Of the way: from there, the load at the goal can be foretold.
_MOST_PROBES, _SECOND_LOOK_SLOWNESS, _PLAIN_OVER_DOUBT = 24, 2.5, 3.0
_LAG_SHARE = 0.9  # Of the following error.
_WEIGHT_OVER_FRICTION, _LASTING_OVER_FRICTION = 3.0, 1.8  # At one reach, and at two.
_HEAVY_SHARE = 0.25  # Of the cap.
_COGGING_LOBE_RAD = 0.12  # Cogging that just outpulls the friction does so for no longer than this.
_REMEDY = "It was taken back to where it began. Support the load and move it by hand, or take it off."


def probe_step(station: Station, far_rad: float, slowness: float = 1.0) -> Step:
    def plan(common: Common) -> Plan:
        return probes.sweep(station, common, far_rad, slowness)

    return own_step("probe", PARKING, station, plan, station.limits.cap_nm)


class Scout:
    """Every probe comes back before it lets go. The last goes all the way, since a cable may tighten only there."""

    def __init__(self, job: Job, explorer: Explorer, station: Station, board: Board, by_rad: float) -> None:
        self._job, self._explorer, self._station, self._by_rad = job, explorer, station, by_rad
        self._step_rad, self._kp_nm_rad = probes.step_rad(station, board), effective_gains(station, board).kp_nm_rad
        self._goal_rad = max(abs(by_rad), _LEAST_REACH_RAD)
        self._first_rad = min(self._goal_rad, max(_FIRST_REACH_RAD, probes.least_reach_rad(station, board)))
        self._most_nm = min(station.limits.cap_nm, self._kp_nm_rad * station.following_error_rad)
        self._slowness = 1.0

    def feel_the_way(self) -> bool:
        """Whether the shaft can be moved. It raises if the shaft might not stay at its goal."""
        command_rad, nearer = self._within_bounds(self._first_rad), None
        for _ in range(_MOST_PROBES):
            reached_rad, load = self._out_and_back(command_rad)
            is_a_weight = load and _is_a_weight(load, nearer, self._station)
            is_there = is_a_weight or (load and reached_rad >= _NEAR_ENOUGH * self._goal_rad)
            further_rad = command_rad if is_there else self._next_command_rad(command_rad, reached_rad, load)
            if further_rad >= command_rad + _LEAST_GAIN_RAD:
                command_rad, nearer = further_rad, load or nearer
                continue
            if load is None:
                return False
            at_rad = load.travel_rad if is_a_weight else self._goal_rad
            if self._slowness == 1.0 and _is_a_close_call(load, at_rad):
                self._slowness = _SECOND_LOOK_SLOWNESS  # With less noise and inertia.
            elif load.slips_at(at_rad):
                raise self._would_fall(load, at_rad)
            else:
                return True
        return False

    def _out_and_back(self, command_rad: float) -> tuple[float, FeltLoad | None]:
        """How far the shaft got, and what it met."""
        far_rad = math.copysign(command_rad, self._by_rad)
        _, trace = self._explorer.play(probe_step(self._station, far_rad, self._slowness))
        load = self._explorer.feel(trace, shows_inertia=True)
        found = "the shaft hardly moves" if trace.has_moved(self._step_rad) else "the shaft stands"
        found = f"friction {load.friction_nm:.2g} N·m, load {abs(load.load_nm):.2g} N·m" if load else found
        self._job.tell(Learned(f"{far_rad:+.3f} rad and back: {found}."))
        return abs(trace.furthest_rad), load

    def _next_command_rad(self, command_rad: float, reached_rad: float, load: FeltLoad | None) -> float:
        """Friction and load leave the shaft behind its command, so the command goes on by as much."""
        lag_rad = max(0.0, command_rad - reached_rad)
        if load is None:  # It may break away at any pull, and will then go as far as the command has grown.
            more_rad = min(max(self._first_rad, _GROWTH_WHILE_IT_STANDS * command_rad), self._goal_rad - reached_rad)
            spare_rad = _LAG_SHARE * self._most_nm / self._kp_nm_rad - lag_rad
            return self._within_bounds(command_rad + max(0.0, min(more_rad, spare_rad)))
        growth = _WARY_GROWTH if load.slips_at(_GROWTH * reached_rad) else _GROWTH
        wanted_rad = min(max(growth * reached_rad, self._first_rad), self._goal_rad)
        if not (further_rad := self._explorer.further_rad(reached_rad, wanted_rad, self._most_nm)):
            raise self._too_much(load)
        # A load that topples takes the shaft further than its command.
        softening = max(min(load.load_nm_rad / self._kp_nm_rad, 0.0), -0.5) if load.slips_at(further_rad) else 0.0
        return self._within_bounds(further_rad + lag_rad + softening * (further_rad - reached_rad))

    def _within_bounds(self, command_rad: float) -> float:
        """The move's own distance was checked at the start. A window or a bound may leave no room for more."""
        command_rad = min(command_rad, self._station.limits.amplitude_rad)
        if command_rad > abs(self._by_rad):
            try:
                self._job.settle()
                self._job.check([probe_step(self._station, math.copysign(command_rad, self._by_rad))])
            except (Refused, BadInput):
                return abs(self._by_rad)
        return command_rad

    def _would_fall(self, load: FeltLoad, reach_rad: float) -> AcquireError:
        return AcquireError(
            f"The shaft would not stay once the motor is limp: at {math.copysign(reach_rad, self._by_rad):+.3f} rad a "
            f"weight, a spring or cogging pulls on it with {abs(load.at(reach_rad)):.2g} N·m, and its friction is "
            f"{load.friction_nm:.2g} N·m. {_REMEDY} If it hangs freely, say so with load.pendulum."
        )

    def _too_much(self, load: FeltLoad) -> AcquireError:
        is_soft = self._most_nm < self._station.limits.cap_nm
        limit = "gains.kp_nm_rad gives at the following error" if is_soft else "limits.cap_nm allows"
        return AcquireError(
            f"The shaft meets a load of {abs(load.load_nm):.2g} N·m and friction of {load.drag_nm:.2g} N·m. Further "
            f"out they might need more than the {self._most_nm:.2g} N·m that {limit}. {_REMEDY}"
        )


def _is_a_close_call(load: FeltLoad, reach_rad: float) -> bool:
    is_plain = abs(load.at(reach_rad)) > max(_PLAIN_OVER_DOUBT * load.doubt_nm, load.drag_nm)
    return abs(load.at(reach_rad)) > load.harmless_nm and not is_plain


def _is_a_weight(load: FeltLoad, nearer: FeltLoad | None, station: Station) -> bool:
    """Cogging can outpull the friction here and there too, and says nothing of the place where the shaft is going."""
    if not load.slips_at(load.travel_rad):
        return False
    if abs(load.load_nm) > min(_WEIGHT_OVER_FRICTION * load.drag_nm, _HEAVY_SHARE * station.limits.cap_nm):
        return True
    if nearer is None or not nearer.slips_at(nearer.travel_rad) or load.load_nm * nearer.load_nm < 0.0:
        return False
    is_wide = load.travel_rad - nearer.travel_rad > _COGGING_LOBE_RAD
    return is_wide or abs(load.load_nm) > _LASTING_OVER_FRICTION * load.drag_nm
