"""Plans, segments and tapes: motion as plain data, at the joint output and relative to an anchor."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from acquire.errors import BadInput
from acquire.plan.options import Common

Floats = NDArray[np.float64]
Anchor = Literal["origin", "measured", "previous"]
Until = Literal["end", "contact", "still", "warm"]

DECIMALS = 6
HALF_A_DIGIT = 0.501 * 10.0**-DECIMALS  # By how much a tape may have rounded a limit up, on a tie too.
AT_REST_RAD_S = 0.01
MAX_DURATION_S = 3600.0
MAX_ROWS = 3_600_000
COLUMNS = ("position_rad", "velocity_rad_s", "feedforward_nm", "kp_scale", "kd_scale", "cap_nm")

# The smallest cap a tape can hold. It releases the shaft, yet leaves the watchdog's damping armed.
RELEASED_CAP_NM = 10.0**-DECIMALS

_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9 _.+-]{0,59}")


@dataclass(frozen=True, eq=False)
class Segment:
    """A labelled stretch of commands, one for each tick. A scalar holds for the whole stretch.

    Positions are relative to the `anchor`: the origin, the position measured as the segment begins, or
    the anchor of the previous segment. NaN positions ask for velocity mode. The segment ends early on
    `until`; with `required`, running out first aborts the run. A segment that lasts until "warm" is hard work:
    it is played whole, or left out if it would make the winding too warm. The scales multiply the operator's, and
    the cap defaults to the operator's.
    """

    label: str
    position_rad: ArrayLike
    velocity_rad_s: ArrayLike = 0.0
    _: KW_ONLY
    feedforward_nm: ArrayLike = 0.0
    kp_scale: ArrayLike = 1.0
    kd_scale: ArrayLike = 1.0
    cap_nm: ArrayLike | None = None
    anchor: Anchor = "origin"
    until: Until = "end"
    required: bool = False


@dataclass(frozen=True, eq=False)
class Plan:
    """The runs of one command, by the suffix that each adds to the name. A lone run's may be empty."""

    runs: Mapping[str, Sequence[Segment]]
    rate_hz: int | None = None  # For segments that were not made at the common rate.


@dataclass(frozen=True)
class Span:
    """A segment's place in a tape."""

    label: str
    start: int
    stop: int
    anchor: Anchor
    until: Until
    required: bool

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)


@dataclass(frozen=True, eq=False)
class Tape:
    """One run's commands, rounded to exactly what its file says."""

    rate_hz: int
    spans: tuple[Span, ...]
    position_rad: Floats
    velocity_rad_s: Floats
    feedforward_nm: Floats
    kp_scale: Floats
    kd_scale: Floats
    cap_nm: Floats

    def __len__(self) -> int:
        return len(self.position_rad)

    @property
    def duration_s(self) -> float:
        return len(self) / self.rate_hz

    @property
    def seeks_contact(self) -> bool:
        return any(span.until == "contact" for span in self.spans)

    @property
    def works_hard(self) -> bool:
        return any(span.until == "warm" for span in self.spans)

    @property
    def uses_velocity_mode(self) -> bool:
        return any(np.isnan(self.position_rad[span.start]) for span in self.spans)

    @property
    def peak_speed_rad_s(self) -> float:
        return float(np.abs(self.velocity_rad_s).max())

    def needs_easing(self, index: int) -> bool:
        """Whether the way into this segment is known only at run time, so that the session must bridge it."""
        span = self.spans[index]
        if np.isnan(self.position_rad[span.start]):
            return False
        if index == 0:
            return True
        before = self.spans[index - 1]
        was_free = np.isnan(self.position_rad[before.start]) or self.kp_scale[before.stop - 1] == 0
        new_anchor = span.anchor == "measured" or (span.anchor == "origin" and before.anchor != "origin")
        return bool(was_free) or before.until in ("contact", "still") or new_anchor

    def path_rad(self) -> Floats:
        """Where the commands lead, from the origin, if every segment runs out and the shaft follows."""
        path, reached, anchor = np.empty(len(self)), 0.0, 0.0
        for span in self.spans:
            anchor = {"origin": 0.0, "measured": reached, "previous": anchor}[span.anchor]
            position = self.position_rad[span.rows]
            if np.isnan(position[0]):
                path[span.rows] = reached + np.cumsum(self.velocity_rad_s[span.rows]) / self.rate_hz
            else:
                path[span.rows] = position + anchor
            reached = path[span.stop - 1]
        return path


def allowed_slip_rad_s(largest_change_rad_s: float) -> float:
    """How far the positions' own slope may be from the velocity, where that changes by so much in a tick."""
    return 2 * AT_REST_RAD_S + largest_change_rad_s / 2


def check_length(duration_s: float, rate_hz: float) -> None:
    longest_s = min(MAX_DURATION_S, MAX_ROWS / rate_hz)
    if not duration_s <= longest_s:
        raise BadInput(
            f"The run would take at least {duration_s:.6g} s, and at {rate_hz:g} Hz one may take "
            f"{longest_s:g} s at most. Shorten it."
        )


def build_tape(segments: Sequence[Segment], common: Common) -> Tape:
    if not segments:
        raise BadInput("A run needs at least one segment.")
    spans: list[Span] = []
    pieces: list[list[Floats]] = []
    for segment in segments:
        _check_description(segment)
        columns = _columns(segment, common)
        start = spans[-1].stop if spans else 0
        stop = start + len(columns[0])
        spans.append(Span(segment.label, start, stop, segment.anchor, segment.until, bool(segment.required)))
        pieces.append(columns)
    check_length(spans[-1].stop / common.rate_hz, common.rate_hz)
    return Tape(common.rate_hz, tuple(spans), *map(_rounded_column, zip(*pieces, strict=True)))


def _check_description(segment: Segment) -> None:
    if not _LABEL.fullmatch(segment.label):
        raise BadInput(f"Segment label {segment.label!r}: use up to 60 letters, digits, spaces and _.+-")
    for name, choices in (("anchor", get_args(Anchor)), ("until", get_args(Until))):
        if getattr(segment, name) not in choices:
            raise BadInput(f"Segment {segment.label!r}: {name} must be one of {', '.join(choices)}.")
    if segment.required and segment.until not in ("contact", "still"):
        raise BadInput(f"Segment {segment.label!r}: required needs until to be contact or still.")


def _columns(segment: Segment, common: Common) -> list[Floats]:
    values = (
        segment.position_rad,
        segment.velocity_rad_s,
        segment.feedforward_nm,
        np.multiply(segment.kp_scale, common.kp_scale),
        np.multiply(segment.kd_scale, common.kd_scale),
        common.cap_nm if segment.cap_nm is None else segment.cap_nm,
    )
    try:
        columns = np.broadcast_arrays(*(np.asarray(value, dtype=np.float64) for value in values))
    except ValueError as error:
        raise BadInput(f"Segment {segment.label!r}: its columns must be numbers, of one length.") from error
    if columns[0].ndim != 1 or not len(columns[0]):
        raise BadInput(f"Segment {segment.label!r}: give a flat array with a value for each tick.")
    return list(columns)


def _rounded_column(pieces: Sequence[Floats]) -> Floats:
    column = np.concatenate(pieces)
    with np.errstate(over="ignore", invalid="ignore"):
        # The first rounding absorbs the last-bit differences between machines' cosines.
        np.round(np.round(column, DECIMALS + 4, out=column), DECIMALS, out=column)
    column += 0.0  # No negative zero.
    if (column == column[0]).all():
        return np.broadcast_to(column[0], column.shape)  # An hour of a constant costs no memory.
    column.flags.writeable = False
    return column
