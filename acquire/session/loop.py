"""The loop: gate, board, guards, journal, on absolute deadlines with one frame in flight.

However `Loop.run` ends, it has sent STOP, and says whether the board confirmed it.
"""

import gc
import math
import signal
from dataclasses import dataclass

from acquire.bus.board import Board
from acquire.bus.exchange import Exchanger
from acquire.bus.link import LinkDown
from acquire.evidence.record import Record
from acquire.evidence.rows import BARE_QUERY, NOT_FROM_TAPE
from acquire.plan.station import Station
from acquire.plan.tape import Tape
from acquire.protocol import frames, modes
from acquire.protocol.frames import NO_COMMAND, NO_SAMPLE, Sample, parse_sample
from acquire.session import guards
from acquire.session.abort import Abort, internal_error
from acquire.session.bounds import effective_gains, run_bounds
from acquire.session.gate import STALE_S, Gate
from acquire.session.lookout import Lookout, signal_abort
from acquire.session.player import LOWER_WITHIN_S, Player
from acquire.session.ring import Ring
from acquire.session.stop import stop_board
from acquire.session.tracking_guards import OscillationGuard, StallGuard

# Under the 13 ms that a board takes to start. If someone stops it and the reply that shows so is lost,
# the query and the STOP still arrive before the frame that we sent meanwhile can give torque.
REPLY_WITHIN_S = 0.008
LONGEST_ROUND_TRIP_S = 0.013 - REPLY_WITHIN_S
# How long each frame sent into a silence is waited for. A SocketCAN queue holds ten, and STOP must have room.
_WAITS_S = (REPLY_WITHIN_S, REPLY_WITHIN_S, REPLY_WITHIN_S, 0.016, 0.016, 0.022, 0.023)
_HOUSEKEEPING_S = 0.1


@dataclass
class Ending:
    abort: Record | None
    stop_confirmed: bool
    fault_at_stop: int | None
    events: dict[str, int]
    signals: list[int]
    realtime_priority: bool = False
    driver_faults: list[int] | None = None


class Loop:
    def __init__(
        self, exchanger: Exchanger, station: Station, board: Board, origin_rev: float, tape: Tape, start: Sample
    ) -> None:
        self.ring = Ring()
        self.template = board.template
        self.period_s = 1.0 / tape.rate_hz
        self._exchanger = exchanger
        self._clock = exchanger.clock
        self._board_id = board.can_id
        self._may_lower = station.on_interrupt == "lower"
        self._lowering_until_s = math.inf
        bounds = run_bounds(station, board, origin_rev, tape)
        self._player = Player(tape, station, effective_gains(station, board), bounds, start)
        self._gate = Gate(bounds, self.template, self.period_s)
        self._mode_guard, self._speed_guard = guards.ModeGuard(), guards.SpeedGuard(bounds)
        self._stall_guard = StallGuard(bounds)
        self._guards: list[guards.Guard] = [
            guards.RebootGuard(start.board_ms, self._clock.now()),
            self._mode_guard,
            guards.FiniteGuard(),
            OscillationGuard(bounds),
            self._speed_guard,
            guards.StrideGuard(bounds),
            guards.TravelGuard(bounds),
            guards.HeatGuard(bounds.max_temperature_c),
            self._stall_guard,
        ]
        if bounds.max_motor_temperature_c is not None:
            self._guards.append(guards.HeatGuard(bounds.max_motor_temperature_c, of_motor=True))
        exchanger.link.troubles.clear()

    def run(self, lookout: Lookout) -> Ending:
        collecting = gc.isenabled()
        gc.disable()
        abort = None
        try:
            self._tick(lookout)
        except Abort as raised:
            abort = raised
        except LinkDown as error:
            abort = Abort("link", str(error))
        except BaseException as error:
            abort = internal_error(error)
        finally:
            ending = self.stop(abort)
            if collecting:
                gc.enable()
        ending.signals = lookout.interrupts.received
        if lookout.interrupts.received and self._lowering_until_s < math.inf and abort is None:
            ending.abort = ending.abort or self._stamped(Abort("signal", "SIGINT; the load was lowered first"))
        return ending

    def stop(self, abort: Abort | None) -> Ending:
        """Also what the supervisor calls, when the loop's process has died."""
        ended_s = self._clock.now()
        stopped = stop_board(self._exchanger, self._board_id, self._record_stop)
        # What the last command led to shows only in STOP's reply. If that was lost, the next shows mode 0.
        if abort is None and stopped.before and stopped.before.mode != modes.STOPPED:
            abort = self._mode_guard.check(stopped.before, NO_COMMAND, ended_s)
        troubles = self._exchanger.link.troubles
        if abort is None and not stopped.confirmed:
            abort = Abort("link", troubles.last or "the board did not confirm STOP")
        events = dict(troubles.counts) | {"speed_samples_over": self._speed_guard.samples_over}
        fault = stopped.before.fault if stopped.before else None
        if abort and stopped.driver_faults:
            abort = Abort(abort.reason, f"{abort.detail}; {modes.describe_driver_faults(stopped.driver_faults)}")
        stamped = self._stamped(abort, ended_s) if abort else None
        return Ending(stamped, stopped.confirmed, fault, events, [], driver_faults=stopped.driver_faults)

    def _stamped(self, abort: Abort, at_s: float | None = None) -> Record:
        at_s = self._clock.now() if at_s is None else at_s
        return {"reason": abort.reason, "detail": abort.detail, "t_s": max(0.0, at_s - self.ring.start_s)}

    def _record_stop(self, frame: bytes, sent_s: float, reply: bytes | None) -> None:
        now_s, sample = self._clock.now(), parse_sample(reply) if reply else None
        start_s = self.ring.start_s = self.ring.start_s if self.ring.written else sent_s
        self.ring.append(
            *(sent_s - start_s, now_s - start_s if sample else math.nan, self._clock.wall() - (now_s - sent_s)),
            *NO_COMMAND,
            *(sample or NO_SAMPLE),
            *(modes.STOPPED if frame is frames.STOP else BARE_QUERY, NOT_FROM_TAPE, NOT_FROM_TAPE),
            *(sample is not None, math.nan),
        )

    def _tick(self, lookout: Lookout) -> None:
        # This is the hot path, hence one function and its local names.
        now, wall, wait = self._clock.now, self._clock.wall, self._clock.wait
        ask, board_id, append = self._exchanger.ask, self._board_id, self.ring.append
        player, gate, stall_guard = self._player, self._gate, self._stall_guard
        checks = [guard.check for guard in self._guards]
        descriptors, period_s = lookout.descriptors, self.period_s
        self.ring.start_s = start_s = due_s = housekeeping_s = answered_s = sent_s = now()
        in_force = NO_COMMAND
        sample: Sample | None = None  # So the first frame is a query: motion needs a fresh reply.
        tick, unanswered, query = -1, 0, self.template.query
        while True:
            while readable := wait(due_s, descriptors):
                self._heed(lookout.read(readable))
            before_s, sent_s, sent_wall = sent_s, now(), wall()
            if sent_s - answered_s > STALE_S or unanswered == len(_WAITS_S):
                raise self._stale(sent_s - before_s, sent_s - answered_s)
            if sent_s >= housekeeping_s:
                housekeeping_s = self._keep_house(lookout, sent_s)
            if not unanswered:  # A retry is no tick, and uses none up.
                tick = self._tick_at(sent_s - start_s, tick)
            due_s = start_s + (tick + 1) * period_s
            if sample is None:
                frame, command, mode, segment, row = query, NO_COMMAND, BARE_QUERY, NOT_FROM_TAPE, NOT_FROM_TAPE
            else:
                player.tick, player.sample = tick, sample
                command = next(player.commands, NO_COMMAND)
                if command is NO_COMMAND:
                    return
                frame = gate.admit(command, tick, now())
                mode, segment, row = modes.POSITION, player.segment, player.tape_row
            reply = sample = None
            try:
                reply = ask(board_id, frame, sent_s + _WAITS_S[unanswered])
                replied_s = now()
                sample = None if reply is None else parse_sample(reply)
            finally:  # A frame that may have gone out has its row, whatever became of the reply.
                append(
                    sent_s - start_s,
                    math.nan if sample is None else replied_s - start_s,
                    sent_wall,
                    *command,
                    *(sample or NO_SAMPLE),
                    mode,
                    segment,
                    row,
                    sample is not None,
                    player.anchor_rev,
                )
            if sample is not None:
                stall_guard.expects_contact = player.seeks_contact
                for check in checks:
                    if abort := check(sample, in_force, replied_s):
                        raise abort
                answered_s, unanswered = sent_s, 0
                gate.renew(sent_s, sample.position_rev)
            elif reply is not None:
                raise Abort("bad_reply", f"the board's reply is incomplete: {reply.hex()}")
            else:
                # Ask at once: only a reply can tell whether the board is still ours.
                due_s, unanswered = sent_s, unanswered + 1
            in_force = in_force if command is NO_COMMAND else command

    def _tick_at(self, elapsed_s: float, last_tick: int) -> int:
        """The nearest tick, so that a late frame is followed by the next no sooner than half a period on."""
        return max(last_tick, int(elapsed_s / self.period_s + 0.5))

    def _stale(self, since_last_frame_s: float, since_reply_s: float) -> Abort:
        if since_last_frame_s > STALE_S / 2:
            return Abort("host_stall", f"the host froze for {since_last_frame_s:.2f} s")
        trouble = self._exchanger.link.troubles.last
        return Abort("link", f"no reply for {since_reply_s:.2f} s" + (f": {trouble}" if trouble else ""))

    def _keep_house(self, lookout: Lookout, now_s: float) -> float:
        """Return when to come again."""
        lookout.check_supervisor()
        if self.ring.nearly_full:
            raise Abort("storage", "the disk has fallen too far behind the samples")
        if now_s >= self._lowering_until_s:
            raise Abort("signal", "SIGINT; lowering ran out of time")
        return min(now_s + _HOUSEKEEPING_S, self._lowering_until_s)

    def _heed(self, signals: list[int]) -> None:
        if signals == [signal.SIGINT] and self._may_lower:
            if self._lowering_until_s < math.inf:
                return
            # Lowering, like any motion, goes on only with a fresh reply.
            if self._player.lower():
                self._lowering_until_s = self._clock.now() + LOWER_WITHIN_S - self.period_s
                return
        if signals:
            raise signal_abort(signals[0])
