"""A tape as a source: start-up, the segments, and the easing that joins them."""

import struct

import numpy as np

from acquire.plan.station import Station
from acquire.plan.tape import COLUMNS, Tape
from acquire.protocol.frames import NOT_FROM_TAPE, Sample, Setpoint
from acquire.safety.limits import EffectiveGains, RunLimits
from acquire.safety.segment_guard import Arrival
from acquire.safety.winding import Winding
from acquire.session.sources import easing
from acquire.session.sources.meeting import Meeting, Waiting
from acquire.session.sources.source import Chain, Source

_BOARD_ROW = struct.Struct("=6f")
_unpack_row, _ROW_BYTES = _BOARD_ROW.unpack_from, _BOARD_ROW.size


def board_rows(tape: Tape, station: Station, gains: EffectiveGains) -> memoryview:
    """The tape in the board's frame, one `Command` a row, with positions still relative to their anchor."""
    rev, board_nm = 1.0 / station.conversion.rad_per_rev, 1.0 / station.conversion.output_nm_per_board_nm
    rows = np.empty((len(tape), len(COLUMNS)), np.float32)
    for index, factor in enumerate((rev, rev, board_nm, gains.kp_scale, gains.kd_scale, board_nm)):
        rows[:, index] = getattr(tape, COLUMNS[index]) * factor
    return rows.data.cast("B")


class TapeSource:
    def __init__(
        self, tape: Tape, station: Station, gains: EffectiveGains, limits: RunLimits, start: Sample, winding: Winding
    ) -> None:
        self._tape, self._winding = tape, winding
        self.segments_left_out, self._worked_s = 0, 0.0
        self._rows = board_rows(tape, station, gains)
        self._limits = limits
        self._ease_rev_s = station.easy_speed_rad_s / limits.rad_per_rev
        self._segment, self._anchor_rev = NOT_FROM_TAPE, limits.origin_rev
        self._end_row = self._tick_of_row_0 = self._last_tick = 0
        self._arrival: Arrival | None = None
        standing = self._at(0)._replace(position_rev=start.position_rev, velocity_rev_s=0.0)
        self._last = easing.held(standing, start, limits)
        self._bridge: Source | None = easing.StartUp(self._last)
        self.begins_after: Meeting | None = None

    def off_tape(self, row: int) -> Setpoint:
        """A row that is anchored at the origin, to be held."""
        position_rev = self._limits.origin_rev + _unpack_row(self._rows, row * _ROW_BYTES)[0]
        return self._at(row)._replace(
            position_rev=position_rev, velocity_rev_s=0.0, segment=NOT_FROM_TAPE, row=NOT_FROM_TAPE
        )

    def next(self, tick: int, sample: Sample) -> Setpoint | None:
        row = tick - self._tick_of_row_0
        is_plain = row < self._end_row and self._bridge is None and self._arrival is None
        setpoint = self._at(row) if is_plain else self._at_an_edge(tick, sample)
        if setpoint is not None:
            self._last, self._last_tick = setpoint, tick
        return setpoint

    def _at(self, row: int) -> Setpoint:
        position_rev, velocity, feedforward, kp, kd, cap = _unpack_row(self._rows, row * _ROW_BYTES)
        anchor_rev = self._anchor_rev
        fields = (anchor_rev + position_rev, velocity, feedforward, kp, kd, cap, self._segment, row, anchor_rev)
        return tuple.__new__(Setpoint, fields)  # Twice as quick as the class's own constructor.

    def _at_an_edge(self, tick: int, sample: Sample) -> Setpoint | None:
        spans = self._tape.spans
        while True:
            if self._bridge:
                if setpoint := self._bridge.next(tick, sample):
                    return setpoint
                self._bridge = None
                # An axis that missed the tick on which the others began skips ahead with them.
                began = int(self.begins_after.over_at_tick) if self.begins_after and not self._segment else tick
                self._tick_of_row_0 = began - spans[max(self._segment, 0)].start
            is_under_way = self._last.segment == self._segment
            if self._arrival and is_under_way and self._arrival.has_arrived(sample, self._last):
                self._tick_of_row_0 = tick - self._end_row
            elif (row := tick - self._tick_of_row_0) < self._end_row:
                return self._at(row)
            elif self._arrival and spans[self._segment].required:
                return self._overdue(tick, sample)
            if self._segment + 1 == len(spans):
                return None
            self._enter(self._segment + 1, sample)

    def _overdue(self, tick: int, sample: Sample) -> Setpoint:
        """The guard judges a tick late. Until then the setpoint brakes, since the gate lets none stop dead."""
        last = self._last._replace(segment=self._segment, row=self._end_row - 1)
        return easing.Braking(last, self._last_tick, self._limits).next(tick, sample) or last

    def _enter(self, segment: int, sample: Sample) -> None:
        span, limits = self._tape.spans[segment], self._limits
        anchors_rev = {"origin": limits.origin_rev, "measured": sample.position_rev, "previous": self._anchor_rev}
        self._segment, self._end_row, self._anchor_rev = segment, span.stop, anchors_rev[span.anchor]
        self._arrival = Arrival(span, limits) if span.until in ("contact", "still") else None
        if span.until == "warm":
            rows = span.stop - span.start
            if self._winding.is_too_warm(self._worked_s):
                self._tick_of_row_0, self.segments_left_out = self._tick_of_row_0 - rows, self.segments_left_out + 1
            else:
                self._worked_s += rows * limits.period_s
        if self._tape.needs_easing(segment):
            end = self._at(span.start)._replace(segment=NOT_FROM_TAPE, row=NOT_FROM_TAPE)
            last = easing.held(self._last, sample, limits)
            self._bridge = easing.bridge(last, self._last_tick, end, self._ease_rev_s, limits)
            if self.begins_after and not segment:
                self._bridge = Chain(self._bridge, Waiting(self.off_tape(0), self.begins_after))
