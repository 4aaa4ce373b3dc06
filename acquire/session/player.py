"""Turning ticks into commands: start-up, the tape's segments, and the easing that joins them."""

import math
import struct
from collections.abc import Callable, Iterator

import numpy as np

from acquire.evidence.rows import NOT_FROM_TAPE
from acquire.plan.checks import spans_at_stop
from acquire.plan.envelope import STOP_SIDE_TOLERANCE_RAD
from acquire.plan.motion import move_duration_s
from acquire.plan.station import Station
from acquire.plan.stillness import Stillness
from acquire.plan.tape import COLUMNS, Span, Tape
from acquire.protocol import modes
from acquire.protocol.frames import Command, Sample
from acquire.session.abort import Abort
from acquire.session.bounds import Bounds, Gains

LOWER_WITHIN_S = 3.0
_BRAKING_S = 0.1
_SHORTEST_EASE_S = 0.2
_STANDS_FOR_S = {"contact": 0.1, "still": 0.5}
_LEAST_CREEP_RAD = 0.01  # Friction that the creep cannot overcome feels just like a stop.
_BOARD_ROW = struct.Struct("=6f")


def board_rows(tape: Tape, station: Station, gains: Gains) -> memoryview:
    """The tape in the board's frame, one `Command` a row, with positions still relative to their anchor."""
    rev, board_nm = 1.0 / station.conversion.rad_per_rev, 1.0 / station.conversion.output_nm_per_board_nm
    rows = np.empty((len(tape), len(COLUMNS)), np.float32)
    for index, factor in enumerate((rev, rev, board_nm, gains.kp_scale, gains.kd_scale, board_nm)):
        rows[:, index] = getattr(tape, COLUMNS[index]) * factor
    return rows.data.cast("B")


class Player:
    """Set `tick` and `sample`, then take the next of `commands`. A tick that was missed is skipped, never made up."""

    def __init__(self, tape: Tape, station: Station, gains: Gains, bounds: Bounds, sample: Sample) -> None:
        self.tick = 0
        self.sample = sample
        self.segment = self.tape_row = NOT_FROM_TAPE
        self.anchor_rev = bounds.origin_rev
        self.seeks_contact = False
        self._tape = tape
        self._rows = board_rows(tape, station, gains)
        self._eased = [tape.needs_easing(index) for index in range(len(tape.spans))]
        self._at_stop = set(spans_at_stop(tape))
        self._bounds = bounds
        self._top_rev_s = station.planned_speed_rad_s / bounds.rad_per_rev
        self._ease_rev_s = station.easy_speed_rad_s / bounds.rad_per_rev
        self._braking_rev_s2 = station.max_accel_rad_s2 / bounds.rad_per_rev
        start_rev = min(max(sample.position_rev, bounds.low_rev), bounds.high_rev)  # It may read a count outside.
        self._last = self._row(0)._replace(position_rev=start_rev, velocity_rev_s=0.0)
        self._tick_of_row_0 = 0
        self.commands = self._play()

    def lower(self) -> bool:
        """Leave the tape and ease back to the origin. Return False where nothing is being held up."""
        if not self._last.kp_scale or self.sample.mode != modes.POSITION or self.seeks_contact:
            return False
        self.commands = self._lower()
        return True

    def _row(self, row: int) -> Command:
        return Command._make(_BOARD_ROW.unpack_from(self._rows, row * _BOARD_ROW.size))

    def _play(self) -> Iterator[Command]:
        while self.sample.mode != modes.POSITION:
            yield self._last
        for index, span in enumerate(self._tape.spans):
            anchors_rev = {"origin": self._bounds.origin_rev, "measured": self.sample.position_rev}
            self.anchor_rev = anchors_rev.get(span.anchor, self.anchor_rev)
            if self._eased[index]:
                first = self._row(span.start)
                to_rev = self.anchor_rev + first.position_rev
                yield from self._ease(first, to_rev, self._ease_duration_s(to_rev, self._ease_rev_s))
            if self._eased[index] or index == 0:
                self._tick_of_row_0 = self.tick - span.start
            yield from self._segment(index, span)

    def _segment(self, index: int, span: Span) -> Iterator[Command]:
        self.segment, self.seeks_contact = index, span.until == "contact"
        reached = self._condition(span)
        unpack, rows, size, new = _BOARD_ROW.unpack_from, self._rows, _BOARD_ROW.size, tuple.__new__
        anchor_rev, stop, tick_of_row_0 = self.anchor_rev, span.stop, self._tick_of_row_0
        while (row := self.tick - tick_of_row_0) < stop:
            position, velocity, feedforward, kp, kd, cap = unpack(rows, row * size)
            self.tape_row = row
            self._last = command = new(Command, (anchor_rev + position, velocity, feedforward, kp, kd, cap))
            yield command
            if reached and reached():
                self._tick_of_row_0 = self.tick - stop
                return
        if span.required and span.until == "contact":
            raise Abort("no_contact", f"segment {span.label!r} found no stop within stop.within_rad")
        if span.required:
            raise Abort("not_still", f"segment {span.label!r} ran out before the shaft came to rest")

    def _condition(self, span: Span) -> Callable[[], bool] | None:
        if span.until == "end":
            return self._stop_holds if span in self._at_stop else None
        start_rev = self.sample.position_rev
        stillness = Stillness(self._bounds.resolution.still_band_rev)

        def reached() -> bool:
            position_rev, last = self.sample.position_rev, self._last
            stillness.has_moved(position_rev, self.tick)
            pull_nm = abs(last.position_rev - position_rev) * last.kp_scale * self._bounds.board_kp_nm_rev
            stands = self.tick - stillness.since >= _STANDS_FOR_S[span.until] * self._tape.rate_hz
            if not stands or span.until == "still" or pull_nm < last.max_torque_nm:
                return stands and span.until == "still"
            if abs(position_rev - start_rev) * self._bounds.rad_per_rev < _LEAST_CREEP_RAD:
                remedy = "park it clear of the stop, and give it a cap above its friction"
                raise Abort("no_contact", f"the shaft never crept in segment {span.label!r}: {remedy}")
            return True

        return reached

    def _stop_holds(self) -> bool:
        moved_rev = abs(self.sample.position_rev - self.anchor_rev) - self._bounds.resolution.coarse_step_rev
        if moved_rev * self._bounds.rad_per_rev > STOP_SIDE_TOLERANCE_RAD:
            raise Abort("no_contact", "what was taken for the stop gave way: it may have been friction")
        return False

    def _setpoint_rev(self) -> float:
        """Where the shaft is being pulled to; for a shaft that is free, where it is."""
        if not self._last.kp_scale:
            return self.sample.position_rev
        return self.sample.control_position_rev if math.isnan(self._last.position_rev) else self._last.position_rev

    def _ease_duration_s(self, to_rev: float, peak_rev_s: float) -> float:
        return move_duration_s(to_rev - self._setpoint_rev(), peak_rev_s, _SHORTEST_EASE_S)

    def _off_tape(self, duration_s: float) -> Iterator[float]:
        """The share of the duration that has passed, tick by tick, ending with 1."""
        self.segment = self.tape_row = NOT_FROM_TAPE
        first_tick = self.tick
        while (share := (self.tick - first_tick) / self._tape.rate_hz / duration_s) < 1.0:
            yield share
        yield 1.0

    def _ease(self, like: Command, to_rev: float, duration_s: float) -> Iterator[Command]:
        from_rev = self._setpoint_rev()
        half_rev = (to_rev - from_rev) / 2.0
        for share in self._off_tape(duration_s):
            position_rev = from_rev + half_rev * (1.0 - math.cos(math.pi * share))
            velocity_rev_s = half_rev * math.pi / duration_s * math.sin(math.pi * share)
            self._last = like._replace(position_rev=position_rev, velocity_rev_s=velocity_rev_s)
            yield self._last

    def _lower(self) -> Iterator[Command]:
        start, from_rev = self._last, self._setpoint_rev()
        braking_s = max(_BRAKING_S, abs(start.velocity_rev_s) / self._braking_rev_s2)
        for share in self._off_tape(braking_s):
            self._last = start._replace(
                position_rev=from_rev + start.velocity_rev_s * braking_s * share * (1.0 - share / 2.0),
                velocity_rev_s=start.velocity_rev_s * (1.0 - share),
                feedforward_nm=start.feedforward_nm * (1.0 - share),
            )
            yield self._last
        origin_rev = self._bounds.origin_rev
        in_time_s = LOWER_WITHIN_S - braking_s - 2 * _SHORTEST_EASE_S
        gently_s = min(in_time_s, self._ease_duration_s(origin_rev, self._ease_rev_s))
        yield from self._ease(self._last, origin_rev, max(gently_s, self._ease_duration_s(origin_rev, self._top_rev_s)))
        yield from self._ease(self._last, origin_rev, _SHORTEST_EASE_S)  # For the shaft to catch up.
