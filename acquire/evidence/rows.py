"""One row of evidence: an exchange with the board, as the journal holds it."""

import math
import mmap
import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acquire.protocol.frames import NO_SAMPLE, Command, Sample, Setpoint

Rows = NDArray[np.void]

BARE_QUERY = -1

_SAMPLE_INTEGERS = {"mode": "h", "fault": "h", "board_ms": "i"}
# In the order of `pack_row`.
_CODES = {
    "t_s": "d",
    "t_reply_s": "d",
    "wall": "d",
    "cmd_mode": "h",
    "replied": "?",
    **{f"cmd_{name}": "f" for name in Command._fields},
    "segment": "i",
    "tape_row": "i",
    "anchor_rev": "d",  # Only in the journal: the JSON gets one for each segment.
    **{name: _SAMPLE_INTEGERS.get(name, "f") for name in Sample._fields},
}

ROW_DTYPE = np.dtype([(name, "<" + code) for name, code in _CODES.items()])
_pack_into = struct.Struct("<" + "".join(_CODES.values())).pack_into


class Row(NamedTuple):
    t_s: float
    t_reply_s: float
    wall: float
    cmd_mode: int
    sent: Setpoint
    sample: Sample | None


def pack_row(buffer: mmap.mmap, offset: int, row: Row) -> None:
    t_s, t_reply_s, wall, cmd_mode, sent, sample = row
    if sample is None:
        _pack_into(buffer, offset, t_s, math.nan, wall, cmd_mode, False, *sent, *NO_SAMPLE)
    else:
        _pack_into(buffer, offset, t_s, t_reply_s, wall, cmd_mode, True, *sent, *sample)
