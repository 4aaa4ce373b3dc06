"""A tape's canonical text: plain CSV with fixed decimals, so that equal tapes have equal hashes."""

import hashlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np

from acquire.errors import BadInput
from acquire.plan.tape import COLUMNS, DECIMALS, Anchor, Plan, Segment, Tape, Until

HEADER = ",".join(("t_s", *COLUMNS, "segment", "label", "anchor", "until", "required"))
_NUMBER = f"%.{DECIMALS}f"
_CHUNK_ROWS = 20_000


def tape_chunks(tape: Tape) -> Iterator[bytes]:
    """The file, piece by piece. A segment is described on its first row only."""
    yield f"{HEADER}\n".encode()
    for index, span in enumerate(tape.spans):
        described = f"{index},{span.label},{span.anchor},{span.until},{int(span.required)}"
        yield _format_rows(tape, span.start, span.start + 1, described)
        for start in range(span.start + 1, span.stop, _CHUNK_ROWS):
            yield _format_rows(tape, start, min(start + _CHUNK_ROWS, span.stop), f"{index},,,,")


def _format_rows(tape: Tape, start: int, stop: int, ending: str) -> bytes:
    fields, varying = [_NUMBER], [np.arange(start, stop) / tape.rate_hz]
    for name in COLUMNS:
        column = getattr(tape, name)[start:stop]
        constant = (column == column[0]).all()  # Formatting a constant once halves the time for a long tape.
        fields.append(_NUMBER % column[0] if constant else _NUMBER)
        if not constant:
            varying.append(column)
    template = ",".join([*fields, ending]) + "\n"
    return (template * (stop - start) % tuple(np.column_stack(varying).ravel().tolist())).encode()


def tape_sha256(tape: Tape) -> str:
    digest = hashlib.sha256()
    for chunk in tape_chunks(tape):
        digest.update(chunk)
    return digest.hexdigest()


def parse_tape(text: str, path: Path) -> Plan:
    """The plan that builds this tape again."""
    lines = text.strip().split("\n")[1:]
    try:
        table = np.loadtxt(lines, delimiter=",", usecols=range(8), ndmin=2)
        rate_hz = round((len(table) - 1) / float(table[-1, 0]))
        if np.abs(table[:, 0] - np.arange(len(table)) / rate_hz).max() > 10.0**-DECIMALS:
            raise ValueError("its times are not evenly spaced")
        edges = [0, *(np.flatnonzero(np.diff(table[:, 7])) + 1), len(table)]
        segments = []
        for start, stop in itertools.pairwise(edges):
            label, anchor, until, required = lines[start].split(",")[8:]
            columns = dict(zip(COLUMNS, table[start:stop, 1:7].T, strict=True))
            segments.append(
                Segment(
                    label,
                    **columns,
                    anchor=cast(Anchor, anchor),
                    until=cast(Until, until),
                    required=bool(int(required)),
                )
            )
    except (ValueError, IndexError, ArithmeticError) as error:
        raise BadInput(f"{path} is a damaged evidence tape: {error}. Use an unedited copy.") from error
    return Plan({"": segments}, rate_hz)
