"""STOP, repeated until a later query shows mode 0, and never for longer than STOP_WITHIN_S.

An `OK` from the adapter proves nothing, and STOP's own reply shows the state before it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from acquire.bus.exchange import Exchanger
from acquire.protocol import frames, modes

STOP_WITHIN_S = 2.0
# Into a silence, the adapter works off 60 frames a second. Any faster would fill it, and STOP would be dropped.
RETRY_S = 0.02
_BRIEF_ROUNDS = 2

OnExchange = Callable[[bytes, float, bytes | None], None]  # A frame, when it was sent, and its reply.


class Stopped(NamedTuple):
    confirmed: bool
    before: frames.Sample | None  # The first state seen: STOP erases the fault code.
    driver_faults: list[int] | None = None


class Stopping:
    """The attempts on one board. Nothing that fails in here, the on_exchange included, can end them early."""

    def __init__(
        self, exchanger: Exchanger, board_id: int, on_exchange: OnExchange | None = None, within_s: float | None = None
    ) -> None:
        self._exchanger, self._board_id, self._on_exchange = exchanger, board_id, on_exchange
        self._due_s = exchanger.clock.now()
        self._deadline_s = self._due_s + (within_s or STOP_WITHIN_S)
        self._frame = frames.STOP
        self.state, self.has_ended, self.has_answered = Stopped(False, None), False, False

    def attempt(self, wait_s: float = RETRY_S) -> None:
        clock, frame = self._exchanger.clock, self._frame
        if self._due_s > clock.now():
            clock.wait(self._due_s)
        sent_s = clock.now()
        reply = self._ask(sent_s + wait_s)
        self._note(sent_s, reply)
        self.has_answered |= reply is not None
        if frame is frames.STOP and reply is not None:
            self._frame, self._due_s = frames.QUERY, sent_s + 0.001  # Some control cycles, for the board to act on it.
        elif reply is not None and frames.parse_mode(reply) == modes.STOPPED:
            self.state, self.has_ended = self.state._replace(confirmed=True), True
        else:
            self._frame, self._due_s = frames.STOP, sent_s + wait_s
            # The time is read as of this attempt, so a host that froze during it gets another.
            self.has_ended = sent_s >= self._deadline_s

    def _ask(self, deadline_s: float) -> bytes | None:
        link, now, reply = self._exchanger.link, self._exchanger.clock.now, None
        try:
            reply = self._exchanger.ask(self._board_id, self._frame, deadline_s)
            if reply is None:  # The answer to this comes while the next STOP waits for its own.
                link.restart_if_off(now() + RETRY_S / 20)
                link.ask_status(now() + RETRY_S / 20)
        except Exception as error:
            link.troubles.note("failed_stops", str(error))
        return reply

    def _note(self, sent_s: float, reply: bytes | None) -> None:
        try:
            before = self.state.before or (frames.parse_sample(reply) if reply else None)
            self.state = self.state._replace(before=before)
            if reply and before and modes.is_fault(before.fault) and not self.state.driver_faults:
                self.state = self.state._replace(driver_faults=frames.parse_driver_faults(reply))
            if self._on_exchange:
                self._on_exchange(self._frame, sent_s, reply)
        except Exception as error:
            self._exchanger.link.troubles.note("unrecorded_stops", str(error))


def stop_boards(stoppings: Sequence[Stopping], brief_s: float = RETRY_S) -> None:
    """Every board is sent STOP before any is asked to confirm. Then they take turns, so that none waits for another.

    A board that has not answered yet is waited for only briefly, while others need their turns. Once no other does,
    it gets the full wait: the link may be slow, or it may be cut, and then the frames must slow down.
    """
    rounds = 0
    while pending := [each for each in stoppings if not each.has_ended]:
        for each in pending:
            others_wait = rounds < _BRIEF_ROUNDS or any(it.has_answered and not it.has_ended for it in pending)
            each.attempt(brief_s if others_wait and not each.has_answered else RETRY_S)
        rounds += 1


def stop_board(exchanger: Exchanger, board_id: int, on_exchange: OnExchange | None = None) -> Stopped:
    stop_boards([stopping := Stopping(exchanger, board_id, on_exchange)])
    return stopping.state
