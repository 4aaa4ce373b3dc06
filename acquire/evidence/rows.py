"""One row of evidence: an exchange with the board, as the journal holds it."""

import struct

import numpy as np
from numpy.typing import NDArray

from acquire.protocol.frames import Command, Sample

Rows = NDArray[np.void]

NOT_FROM_TAPE = -1
BARE_QUERY = -1

_SAMPLE_INTEGERS = {"mode": "h", "fault": "h", "board_ms": "i"}
_CODES = {
    "t_s": "d",
    "t_reply_s": "d",
    "wall": "d",
    **{f"cmd_{name}": "f" for name in Command._fields},
    **{name: _SAMPLE_INTEGERS.get(name, "f") for name in Sample._fields},
    "cmd_mode": "h",
    "segment": "i",
    "tape_row": "i",
    "replied": "?",
    "anchor_rev": "d",  # Only in the journal: the JSON gets one for each segment.
}

ROW = struct.Struct("<" + "".join(_CODES.values()))
ROW_DTYPE = np.dtype([(name, "<" + code) for name, code in _CODES.items()])
