"""An mjbots power_dist. It shares the bus and the register protocol with the motors, and is none."""

from acquire.protocol import frames
from acquire.sim import multiplex

CAN_ID = 32
_POWER_IS_ON = 2
_REGISTERS = {0x000: _POWER_IS_ON, 0x001: 0, 0x002: 1, 0x003: 0, 0x004: 0, 0x120: 7, 0x121: 8, 0x122: 9}
_READ_ONLY, _UNKNOWN = 2, 1


def power_dist_reply(arbitration_id: int, payload: bytes) -> tuple[int, bytes] | None:
    addressed = arbitration_id >> 16 == 0 and arbitration_id & 0x7F in (CAN_ID, frames.BROADCAST)
    if not (addressed and arbitration_id & frames.REPLY_WANTED):
        return None
    reply = b""
    for subframe in multiplex.subframes(payload):
        wanted = range(subframe.start, subframe.start + subframe.size)
        if subframe.verb == multiplex.WRITE:
            reply += bytes([multiplex.WRITE_ERROR, *multiplex.varuint(subframe.start), _READ_ONLY])
        elif subframe.verb == multiplex.READ and all(register in _REGISTERS for register in wanted):
            reply += multiplex.reply_block(subframe, [_REGISTERS[register] for register in wanted])
        elif subframe.verb == multiplex.READ:
            reply += bytes([multiplex.READ_ERROR, *multiplex.varuint(subframe.start), _UNKNOWN])
            break
    return frames.reply_id(0, arbitration_id >> 8 & 0x7F, CAN_ID), frames.padded(reply)
