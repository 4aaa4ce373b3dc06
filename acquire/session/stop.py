"""STOP, repeated until a later query shows mode 0, and never for longer than STOP_WITHIN_S.

An `OK` from the adapter proves nothing, and STOP's own reply shows the state before it.
"""

from collections.abc import Callable
from typing import NamedTuple

from acquire.bus.exchange import Exchanger
from acquire.protocol import frames, modes

STOP_WITHIN_S = 2.0
# Into a silence, the adapter works off 60 frames a second. Any faster would fill it, and STOP would be dropped.
_RETRY_S = 0.02

OnExchange = Callable[[bytes, float, bytes | None], None]  # A frame, when it was sent, and its reply.


class Stopped(NamedTuple):
    confirmed: bool
    before: frames.Sample | None  # The first state seen: STOP erases the fault code.
    driver_faults: list[int] | None = None


def stop_board(exchanger: Exchanger, board_id: int, on_exchange: OnExchange | None = None) -> Stopped:
    """Nothing that fails in here, the on_exchange included, can end the attempts early."""
    clock = exchanger.clock
    deadline_s = clock.now() + STOP_WITHIN_S
    frame, before, driver_faults = frames.STOP, None, None
    while True:
        sent_s, reply = clock.now(), None
        try:
            reply = exchanger.ask(board_id, frame, sent_s + _RETRY_S)
            if reply is None:  # The answer to this comes while the next STOP waits for its own.
                exchanger.link.restart_if_off(clock.now() + _RETRY_S / 20)
                exchanger.link.ask_status(clock.now() + _RETRY_S / 20)
        except Exception as error:
            exchanger.link.troubles.note("failed_stops", str(error))
        try:
            before = before or (frames.parse_sample(reply) if reply else None)
            if reply and before and modes.is_fault(before.fault):
                driver_faults = driver_faults or frames.parse_driver_faults(reply)
            if on_exchange:
                on_exchange(frame, sent_s, reply)
        except Exception as error:
            exchanger.link.troubles.note("unrecorded_stops", str(error))
        if frame is frames.STOP and reply is not None:
            frame = frames.QUERY
            clock.wait(sent_s + 0.001)  # Some control cycles, for the board to act on it.
        elif reply is not None and frames.parse_mode(reply) == modes.STOPPED:
            return Stopped(True, before, driver_faults)
        # The time is read as of this attempt, so a host that froze during it gets another.
        elif sent_s >= deadline_s:
            return Stopped(False, before, driver_faults)
        else:
            frame = frames.STOP
            clock.wait(sent_s + _RETRY_S)
