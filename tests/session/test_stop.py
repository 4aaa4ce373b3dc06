import pytest

from acquire.bus.link import LinkDown, Troubles
from acquire.clock import VirtualClock
from acquire.protocol import frames
from acquire.session.stop import STOP_WITHIN_S, stop_board
from tests.protocol.test_frames import REPLY


class Scripted:
    """Each answer is a mode, None for silence, or an error. The last goes on for ever."""

    def __init__(self, *answers):
        self.answers, self.sent, self.times = list(answers), [], []
        self.clock, self.link, self.troubles = VirtualClock(), self, Troubles()
        self.clock.wait(100.0)

    def ask_status(self, deadline_s):
        pass

    restart_if_off = ask_status

    def ask(self, board_id, payload, deadline_s):
        assert board_id == 14
        assert 0.005 < deadline_s - self.clock.now() < 0.05
        self.sent.append({frames.STOP: "stop", frames.QUERY: "query"}[payload])
        self.times.append(self.clock.now() - 100.0)
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if isinstance(answer, Exception):
            raise answer
        return answer if answer is None or isinstance(answer, bytes) else REPLY[:2] + bytes([answer]) + REPLY[3:]


@pytest.mark.parametrize(
    ("answers", "sent"),
    [
        ((10, 0), ["stop", "query"]),
        ((0, 0), ["stop", "query"]),
        ((10, 10, 10, 0), ["stop", "query", "stop", "query"]),
        ((None, 10, None, 0, 0), ["stop", "stop", "query", "stop", "query"]),
        ((LinkDown(), KeyError(), 10, 0), ["stop", "stop", "stop", "query"]),
        ((b"\x21\x00\x0a\x31", b"\x21\x00\x00\x31"), ["stop", "query"]),
        ((10, b"", 10, 0), ["stop", "query", "stop", "query"]),
    ],
)
def test_only_a_later_query_that_shows_mode_0_confirms(answers, sent):
    bus = Scripted(*answers)
    assert stop_board(bus, 14).confirmed
    assert bus.sent == sent
    assert bus.times[0] == 0
    assert bus.times[-1] - bus.times[-2] == pytest.approx(0.001)


@pytest.mark.parametrize("answer", [None, 10, 1, LinkDown("gone")])
def test_it_tries_throughout_a_bounded_time_and_never_floods_the_adapter(answer):
    bus = Scripted(answer)
    assert not stop_board(bus, 14).confirmed
    stops = [t_s for t_s, sent in zip(bus.times, bus.sent, strict=True) if sent == "stop"]
    assert stops[-1] == pytest.approx(2.0, abs=0.03)
    assert 40 * STOP_WITHIN_S < len(stops) < 60 * STOP_WITHIN_S


def test_the_state_before_is_kept_and_a_failing_witness_changes_nothing():
    seen = []

    def witness(frame, sent_s, reply):
        seen.append((frame, round(sent_s, 3), reply and reply[2]))
        raise OSError

    stopped = stop_board(Scripted(None, 1, 0), 14, witness)
    assert (stopped.confirmed, stopped.before.mode, stopped.before.fault) == (True, 1, 102)
    assert seen == [(frames.STOP, 100.0, None), (frames.STOP, 100.02, 1), (frames.QUERY, 100.021, 0)]
