"""The fdcanusb's text protocol, from the host's side."""

from binascii import a2b_hex, b2a_hex

from acquire.protocol.frames import FD_LENGTHS

# The adapter may hold half a line from an earlier client. A bare newline would run it; this makes it an error.
SPOIL = b"!\n"
ASK_STATUS = b"can status\n"
RESTART_BUS = b"can off\ncan on\n"

_FD_LENGTHS = frozenset(FD_LENGTHS)


def send_line(arbitration_id: int, payload: bytes, bitrate_switch: bool = True) -> bytes:
    """A CAN-FD frame. A real adapter rejects checksums, so there is none."""
    return b"can send %04X %b %b\n" % (arbitration_id, b2a_hex(payload).upper(), b"BF" if bitrate_switch else b"bF")


def parse_received(line: bytes) -> tuple[int, bytes] | None:
    """The id and payload of an `rcv` line of any adapter generation, or None for anything else."""
    fields = line.split(b" ")
    if len(fields) < 8 or fields[0] != b"rcv" or fields[3] not in (b"e", b"E") or not fields[1].isalnum():
        return None
    try:
        arbitration_id, payload = int(fields[1], 16), a2b_hex(fields[2])
    except ValueError:
        return None
    return (arbitration_id, payload) if len(payload) in _FD_LENGTHS else None
