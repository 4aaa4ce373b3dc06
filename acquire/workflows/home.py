"""Telling a board where its joint is, from a hard stop."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acquire.bench.flags import JobFlags
from acquire.bench.groups import with_held
from acquire.bench.job import Job
from acquire.bench.steps import Step, own_step
from acquire.bus.homing import forget_home, home_state, set_position
from acquire.errors import AcquireError, BadInput, Finding, Refused
from acquire.evidence.record import HOMING
from acquire.evidence.run import Run, load_run, settled_means
from acquire.evidence.verdict import USABLE, judge
from acquire.kinds.hardstop import touching
from acquire.plan.rack import Rack
from acquire.plan.station import Station, Stop
from acquire.protocol.board import HOMED, Board
from acquire.session.checks.board import has_absolute_encoder
from acquire.session.events import Observer
from acquire.session.host.signals import Interrupts
from acquire.session.preflight import Preflight, look_at_rest, refuse_on_failure, state_findings
from acquire.workflows.probes import step_rad

_PRESS_STEPS = 4
_LEAST_PRESS = 1.6  # Times the creep's cap, so that two steps lie above that.
_CLEAR_RAD = 0.03  # It first moves at least this far away, since a limp joint often lies on its stop.
_MISPLACED_RAD = 0.02  # A gear's play and an encoder's eccentricity stay under this.
_COARSE_STEPS = 5
_READ_BACK_RAD = 0.003
_NOTHING_SET = "Nothing was set."


@dataclass(frozen=True)
class Touches:
    """At the joint, as the board counted before."""

    angles_rad: list[float]
    spread_rad: float
    stiffness_nm_rad: float  # At the softest, and at least.
    stop_rad: float  # Where the station puts the stop.
    shift_rad: float  # What homing adds to every angle.
    moves_home: bool  # The board was homed already, and elsewhere.


@dataclass(frozen=True)
class Homed:
    runs: list[Path]
    touches: Touches
    rests_rad: float


def home(
    station: Station,
    held: Sequence[Station],
    count: int,
    flags: JobFlags,
    rack: Rack,
    observer: Observer,
    interrupts: Interrupts,
    agrees: Callable[[Touches], bool],
) -> Homed:
    stop, job = _checked_stop(station), Job(flags, rack, observer)
    step = with_held(_touching(_unplaced(station), count), list(map(_unplaced, held)))
    with job.opened([step], interrupts):
        checked = job.check([step])[station.can_id]
        run = load_run(path := job.play([step])[0])
        job.settle()
        touches = _touches_of(run, station, checked.board, stop)
        job.amend(path, homing=dataclasses.asdict(touches) | {"set": False})
        refuse_on_failure(list(_doubts(run, touches, station, checked.board, stop)))
        if not agrees(touches):
            remedy = "Answer y on a terminal" + ("." if touches.moves_home else ", or give --yes.")
            raise Refused(Finding("not_set", _NOTHING_SET, remedy))
        interrupts.check()
        wanted_rad = _at_rest_rad(checked) + touches.shift_rad
        job.amend(path, homing=dataclasses.asdict(touches) | {"set": None})
        rests_rad = _set(checked, wanted_rad, touches.shift_rad)
        job.amend(path, homing=dataclasses.asdict(touches) | {"set": True, "rests_rad": rests_rad})
    return Homed(job.paths, touches, rests_rad)


def _checked_stop(station: Station) -> Stop:
    if not (stop := station.stop):
        raise BadInput(f"Station {station.can_id} declares no stop to home on. If it has one, add a [stop] table.")
    if min(stop.press_nm, station.limits.cap_nm) < (least_nm := _LEAST_PRESS * stop.creep_cap_nm):
        raise BadInput(
            f"Station {station.can_id} presses too lightly to tell its stop from what gives way. Raise stop.press_nm "
            f"to {least_nm:.3g}, within the cap, or lower stop.creep_cap_nm."
        )
    window_rad = station.limits.window_rad
    if window_rad and station.free_sign * (stop.at_rad - window_rad[station.free_sign < 0]) > 0:
        raise BadInput(
            f"Station {station.can_id} puts its stop at {stop.at_rad:g} rad, and its limits.window_rad, "
            f"{window_rad[0]:g} to {window_rad[1]:g}, reaches past that. Set stop.at_rad to the stop's angle."
        )
    return stop


def _unplaced(station: Station) -> Station:
    """Without what goes by an absolute position. Every limit that counts from the origin stays."""
    stop = station.stop and dataclasses.replace(station.stop, needs_home=False)
    limits = dataclasses.replace(station.limits, window_rad=None)
    return dataclasses.replace(station, stop=stop, limits=limits, cad=None)


def _touching(station: Station, count: int) -> Step:
    lag_rad = station.stop.creep_cap_nm / station.gains.kp_nm_rad if station.stop and station.gains else _CLEAR_RAD
    clear_rad = min(_CLEAR_RAD + lag_rad, station.limits.amplitude_rad)
    return own_step(
        "home",
        HOMING,
        station,
        lambda common: touching(station, common, count, _PRESS_STEPS, clear_rad),
        station.limits.cap_nm,
    )


def _touches_of(run: Run, station: Station, board: Board, stop: Stop) -> Touches:
    contacts = settled_means(run, "contact ")
    pressed = settled_means(run, "press ")
    if not _PRESS_STEPS * len(contacts) == len(pressed) > 0:
        raise Refused(Finding("bad_touches", f"The board did not answer during a touch. {_NOTHING_SET}", "Try again."))
    slopes_nm_rad = []
    for contact, steps in zip(contacts, np.split(pressed, len(contacts)), strict=True):
        # Under the creep's torque, friction bears part of the load, and would pass for stiffness.
        for begin in (contact, *steps[:-1][np.abs(steps[:-1, 1]) > stop.creep_cap_nm][:1]):
            give_rad, rise_nm = np.abs(steps[-1] - begin)
            slopes_nm_rad.append(float(rise_nm / (give_rad + step_rad(station, board))))
    shift_rad, turn_rad = stop.at_rad - float(contacts[:, 0].mean()), _turn_rad(station, board)
    # Whole turns keep the encoder's own accuracy, and with it the phase of the cogging.
    is_own_frame = turn_rad and (board.home_state != HOMED or has_absolute_encoder(station, board))
    if is_own_frame and abs(off_rad := math.remainder(shift_rad, turn_rad)) <= _allowed_off_rad(station, board, stop):
        shift_rad -= off_rad
    moves_home = board.home_state == HOMED and abs(shift_rad) > _MISPLACED_RAD
    spread_rad = float(np.ptp(contacts[:, 0]))
    return Touches(contacts[:, 0].tolist(), spread_rad, min(slopes_nm_rad), stop.at_rad, shift_rad, moves_home)


def _turn_rad(station: Station, board: Board) -> float:
    return board.encoder_turn_rev * station.conversion.rad_per_rev


def _allowed_off_rad(station: Station, board: Board, stop: Stop) -> float:
    if has_absolute_encoder(station, board):
        return _MISPLACED_RAD + step_rad(station, board)
    return stop.repeat_gate_rad


def _doubts(run: Run, touches: Touches, station: Station, board: Board, stop: Stop) -> Iterator[Finding]:
    look = "Look for what lies between the joint and its stop."
    if (verdict := judge(run.record)).name not in (USABLE, "mostly-at-limiter"):
        yield Finding("bad_touches", f"The run is {verdict.name}: {verdict.figure}. {_NOTHING_SET}", "Try again.")
    elif touches.stiffness_nm_rad < stop.stiffness_gate_nm_rad:
        is_coarse = _COARSE_STEPS * step_rad(station, board) > stop.press_nm / stop.stiffness_gate_nm_rad
        coarse = " This encoder is too coarse to show more: raise stop.press_nm, or lower that gate."
        yield Finding(
            "stop_gives",
            f"What it touched may give way: it shows {touches.stiffness_nm_rad:.3g} N·m/rad, and "
            f"stop.stiffness_gate_nm_rad asks for {stop.stiffness_gate_nm_rad:.3g}. {_NOTHING_SET}",
            look + coarse * is_coarse,
        )
    elif touches.spread_rad > stop.repeat_gate_rad + step_rad(station, board):
        yield Finding(
            "touches_differ",
            f"The touches lie {touches.spread_rad * 1e3:.2g} mrad apart, and stop.repeat_gate_rad allows "
            f"{stop.repeat_gate_rad * 1e3:.2g}. {_NOTHING_SET}",
            f"{look} Check that the stop and the encoder's magnet are tight.",
        )
    elif has_absolute_encoder(station, board):
        off_rad = -math.remainder(touches.shift_rad, _turn_rad(station, board))
        if abs(off_rad) > _MISPLACED_RAD:
            yield Finding(
                "stop_misplaced",
                f"The absolute encoder puts what it touched at {stop.at_rad + off_rad:.3f} rad, and stop.at_rad is "
                f"{stop.at_rad:g}. {_NOTHING_SET}",
                f"{look} If that was the stop, correct stop.at_rad.",
            )


def _at_rest_rad(checked: Preflight) -> float:
    """The question may have stood for long, so the board is checked again."""
    exchanger, station, board = checked.exchanger, checked.station, checked.board
    watch = look_at_rest(exchanger, station, board)
    board_now = dataclasses.replace(board, home_state=home_state(exchanger, board.can_id))
    findings = [
        *checked.origin.findings(station, board_now, watch),
        *state_findings(station, board, watch, exchanger.commands),
    ]
    refuse_on_failure(
        [
            dataclasses.replace(it, message=f"{it.message} {_NOTHING_SET}", remedy="Run acquire home again.")
            for it in findings
        ]
    )
    return watch.median("position_rev") * station.conversion.rad_per_rev


def _set(checked: Preflight, wanted_rad: float, shift_rad: float) -> float:
    """Returns where the shaft then rests."""
    exchanger, station, board = checked.exchanger, checked.station, checked.board
    rad_per_rev, turn_rad = station.conversion.rad_per_rev, _turn_rad(station, board)
    is_whole_turns = bool(turn_rad) and abs(math.remainder(shift_rad, turn_rad)) < 1e-9
    try:
        set_position(exchanger, board.can_id, wanted_rad / rad_per_rev, exactly=not is_whole_turns)
        read_rad = look_at_rest(exchanger, station, board).median("position_rev") * rad_per_rev
        is_there = abs(read_rad - wanted_rad) <= _READ_BACK_RAD + 2 * step_rad(station, board)
        if home_state(exchanger, board.can_id) == HOMED and is_there:
            return read_rad
        cause = f"It reads {read_rad:.3f}."
    except AcquireError as error:
        cause = str(error)
    left = "Its position may be set, and wrong: cycle its power."
    with contextlib.suppress(AcquireError):
        forget_home(exchanger, board.can_id)
        left = left if home_state(exchanger, board.can_id) == HOMED else "It is left as not homed."
    raise AcquireError(
        f"The board was told that it is at {wanted_rad:.3f} rad, and did not confirm it. {cause} {left} "
        "Keep the shaft still, check the link and the firmware with acquire doctor, and try again."
    )
