"""One board in a run, with its source, its gate and its guards. Every frame sent to it gets a row."""

from dataclasses import dataclass

from acquire.bus.exchange import Exchanger
from acquire.evidence.record import Record
from acquire.evidence.rows import BARE_QUERY, Row
from acquire.plan.station import Station
from acquire.plan.tape import Tape
from acquire.protocol import frames, modes
from acquire.protocol.board import Board
from acquire.protocol.frames import NO_SETPOINT, Sample, parse_sample
from acquire.safety.abort import Abort
from acquire.safety.gate import STALE_S, Gate
from acquire.safety.guard_list import Guards
from acquire.safety.limits import effective_gains, run_limits
from acquire.safety.winding import Winding
from acquire.session.host.ring import Ring
from acquire.session.sources.escort import Escort
from acquire.session.sources.meeting import Meeting, Waiting
from acquire.session.sources.source import Chain, Source
from acquire.session.sources.tape import TapeSource
from acquire.session.sources.way_down import WayDown
from acquire.session.stop import Stopped, Stopping

# Under the 13 ms that a board takes to start. If someone stops it and the reply that shows so is lost,
# the query and the STOP still arrive before the frame that we sent meanwhile can give torque.
REPLY_WITHIN_S = 0.008
LONGEST_ROUND_TRIP_S = 0.013 - REPLY_WITHIN_S
# How long each frame sent into a silence is waited for. A SocketCAN queue holds ten, and STOP must have room.
_WAITS_S = (REPLY_WITHIN_S, REPLY_WITHIN_S, REPLY_WITHIN_S, 0.016, 0.016, 0.022, 0.023)


@dataclass
class Ending:
    abort: Record | None
    stop_confirmed: bool
    fault_at_stop: int | None
    driver_faults: list[int] | None
    events: dict[str, int]
    winding: Winding


class Axis:
    def __init__(
        self,
        exchanger: Exchanger,
        station: Station,
        board: Board,
        origin_rev: float,
        tape: Tape,
        start: Sample,
        *,
        is_held: bool = False,
        is_escorted: bool = False,
        winding: Winding | None = None,  # As the command's earlier runs have left it.
    ) -> None:
        self.exchanger, self.is_held = exchanger, is_held
        self.can_id = board.can_id
        self.ring = Ring()
        self.template = board.template
        self.limits = limits = run_limits(station, board, origin_rev, tape)
        self._winding = winding or Winding(station, board)
        self._winding.begin_run(start, exchanger.clock.now())
        self._played = TapeSource(tape, station, effective_gains(station, board), limits, start, self._winding)
        self.source: Source = Escort(self._played, tape, station, limits, start) if is_escorted else self._played
        self.unanswered = 0  # Frames in a row.
        self._station, self._tape = station, tape
        self._gate = Gate(limits, self.template)
        self._guards = Guards(limits, tape, start, exchanger.clock.now())
        self._checks = [guard.check for guard in (*self._guards.in_order, self._winding)]
        self._now, self._wall = exchanger.clock.now, exchanger.clock.wall
        self._start_s = self._sent_s = self._answered_s = 0.0
        self._sample, self._is_fresh = start, False  # So the first frame is a query: motion needs a fresh reply.
        self._in_force, self._in_force_tick = NO_SETPOINT, 0
        self._way_down: WayDown | None = None
        self._in_flight, self.reply_id, self.reply_due_s = (0.0, BARE_QUERY, NO_SETPOINT, 0), 0, 0.0

    def keep_step(self, beginning: Meeting, ending: Meeting) -> None:
        self._played.begins_after = beginning
        self.source = Chain(self.source, Waiting(self._played.off_tape(len(self._tape) - 1), ending))

    def begin(self, start_s: float) -> None:
        self.ring.start_s = self._start_s = self._sent_s = self._answered_s = start_s
        self.exchanger.link.troubles.clear()

    def send(self, tick: int) -> bool:
        """This tick's setpoint, or a query if the last reply was lost.

        Return False at the source's end. Otherwise `receive` or `give_up` must follow.
        """
        before_s = self._sent_s
        self._sent_s = sent_s = self._now()
        if sent_s - self._answered_s > STALE_S or self.unanswered == len(_WAITS_S):
            raise self._stale(sent_s - before_s, sent_s - self._answered_s)
        wall = self._wall()
        if not self._is_fresh:
            frame, mode, sent = self.template.query, BARE_QUERY, NO_SETPOINT
        elif (setpoint := self.source.next(tick, self._sample)) is None:
            return False
        else:
            frame, mode, sent = self._gate.admit(setpoint, tick, self._now()), modes.POSITION, setpoint
        self._in_flight, self.reply_due_s = (wall, mode, sent, tick), sent_s + _WAITS_S[self.unanswered]
        try:
            self.reply_id = self.exchanger.post(self.can_id, frame, self.reply_due_s)
        except BaseException:  # A frame that may have gone out has its row, whatever became of the reply.
            self._note_row(None, self._now())
            raise
        return True

    def give_up(self) -> None:
        """The run is over, and STOP cannot wait for this reply."""
        reply, replied_s = self.exchanger.give_up(self.reply_id) or (None, self._now())
        self._note_row(parse_sample(reply) if reply else None, replied_s)

    def _note_row(self, sample: Sample | None, replied_s: float) -> None:
        wall, mode, sent, _ = self._in_flight
        fields = (self._sent_s - self._start_s, replied_s - self._start_s, wall, mode, sent, sample)
        self.ring.append(tuple.__new__(Row, fields))

    def receive(self) -> None:
        """Wait for the reply, and have the guards judge it."""
        (_, mode, sent, tick), sent_s = self._in_flight, self._sent_s
        answer = sample = None
        try:
            answer = self.exchanger.collect(self.reply_id, self.reply_due_s)
            sample = parse_sample(answer[0]) if answer else None
        finally:
            replied_s = answer[1] if answer else self._now()
            self._note_row(sample, replied_s)
        # A reply predates its own command, so it is judged against the one before.
        judged_against = self._in_force
        if mode != BARE_QUERY:
            self._in_force, self._in_force_tick = sent, tick
        if sample is not None:
            for check in self._checks:
                if abort := check(sample, judged_against, replied_s):
                    raise abort
            self._gate.renew(sent_s, sample)
            self._sample, self._is_fresh, self._answered_s, self.unanswered = sample, True, sent_s, 0
        elif answer is None:
            self._is_fresh, self.unanswered = False, self.unanswered + 1
        else:
            raise Abort("bad_reply", f"the board's reply is incomplete: {answer[0].hex()}")

    def _stale(self, since_last_frame_s: float, since_reply_s: float) -> Abort:
        if since_last_frame_s > STALE_S / 2:
            return Abort("host_stall", f"the host froze for {since_last_frame_s:.2f} s")
        trouble = self.exchanger.link.troubles.last
        return Abort("link", f"no reply for {since_reply_s:.2f} s" + (f": {trouble}" if trouble else ""))

    @property
    def holds_on(self) -> bool:
        """Whether it may be holding something up."""
        last = self._in_force
        seeks_contact = last.segment >= 0 and self._tape.spans[last.segment].until == "contact"
        return last.kp_scale > 0.0 and self._sample.mode == modes.POSITION and not seeks_contact

    @property
    def comes_down(self) -> bool:
        """Whether Ctrl-C lets its load down first."""
        return self.holds_on and self._station.first_ctrl_c != "stop"

    @property
    def steadies_others(self) -> bool:
        """Whether it holds on while others come down. Only its own station can forbid that."""
        return self.is_held and self.holds_on and self._station.on_interrupt != "stop"

    def come_down(self, all_down: Meeting, *, others_come_down: bool) -> None:
        """Leave the tape, sink or ease back to the origin, and stay there until the other axes are down too."""
        may_sink = self._station.first_ctrl_c == "sink" and not (others_come_down and self.is_held)
        self.source = self._way_down = WayDown(
            self._in_force, self._in_force_tick, self._sample, self._station, self.limits, all_down, may_sink=may_sink
        )

    @property
    def came_down(self) -> str:
        """What followed Ctrl-C, in the words of the evidence."""
        if self._way_down and self._way_down.sinks:
            return "the load sank first"
        return "it was held until all were down" if self.is_held else "the load was lowered first"

    def stopping(self, within_s: float | None = None) -> Stopping:
        return Stopping(self.exchanger, self.can_id, self._note_stop, within_s)

    def ending(self, stopped: Stopped, abort: Abort | None, ended_s: float) -> Ending:
        # What the last command led to shows only in STOP's reply. If that was lost, the next shows mode 0.
        if abort is None and stopped.before and stopped.before.mode != modes.STOPPED:
            abort = self._guards.mode.check(stopped.before, NO_SETPOINT, ended_s)
        troubles = self.exchanger.link.troubles
        if abort is None and not stopped.confirmed:
            abort = Abort("link", troubles.last or "the board did not confirm STOP")
        stamped = self.stamped(abort, ended_s) if abort else None
        if stamped and stopped.driver_faults:
            stamped["detail"] += f"; {modes.describe_driver_faults(stopped.driver_faults)}"
        return Ending(
            stamped,
            stopped.confirmed,
            stopped.before.fault if stopped.before else None,
            stopped.driver_faults,
            dict(troubles.counts)
            | {"speed_samples_over": self._guards.speed.samples_over}
            | ({"segments_left_out": left_out} if (left_out := self._played.segments_left_out) else {}),
            self._winding,
        )

    def stamped(self, abort: Abort, at_s: float) -> Record:
        stamped = {"reason": abort.reason, "detail": abort.detail, "t_s": max(0.0, at_s - self.ring.start_s)}
        if abort.can_id is None:
            return stamped
        return stamped | {"can_id": abort.can_id, "detail": f"CAN {abort.can_id}: {abort.detail}"}

    def _note_stop(self, frame: bytes, sent_s: float, reply: bytes | None) -> None:
        """In whichever process is left, so the start is taken from the ring."""
        now_s, sample = self._now(), parse_sample(reply) if reply else None
        start_s = self.ring.start_s = self.ring.start_s if self.ring.written or self.ring.start_s else sent_s
        mode = modes.STOPPED if frame is frames.STOP else BARE_QUERY
        self.ring.append(
            Row(sent_s - start_s, now_s - start_s, self._wall() - (now_s - sent_s), mode, NO_SETPOINT, sample)
        )
