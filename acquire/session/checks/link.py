"""Whether a link is quick and sound enough for a rate."""

import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from acquire.bus.board import Watch
from acquire.bus.console import LOSS_REMEDY
from acquire.bus.exchange import Exchanger, most_in_flight
from acquire.errors import Finding
from acquire.plan.station import MAX_RATE_HZ, MIN_RATE_HZ
from acquire.processes import at_loop_priority
from acquire.protocol.board import Board
from acquire.session.axis import LONGEST_ROUND_TRIP_S, REPLY_WITHIN_S

_MOST_SHARE_OF_PERIOD = 0.8
_EASY_SHARE_OF_PERIOD = 0.65  # What we advise leaves room for the next measurement to be a little worse.
_ROUND_RATES_HZ = (2000, 1000, 500, 400, 250, 200, 125, 100, 50)
EASY_SHARE_UNSAMPLED = 0.035  # Each lost reply costs the ticks that pass while it is waited for.
MOST_LOST_SHARE = 0.2
EXCHANGES_FOR_A_RATE = 300
_TICKS_TIMED = 40


def usual_round_trip_s(watch: Watch) -> float:
    """Three in four are this quick. The rest may be stalls, which the loop rides out."""
    return sorted(watch.round_trips_s)[len(watch.round_trips_s) * 3 // 4]


def lost_replies(watch: Watch) -> int:
    """Those that the loop would have given up on count too."""
    return watch.asked - sum(round_trip_s < REPLY_WITHIN_S for round_trip_s in watch.round_trips_s)


def highest_rate_hz(watch: Watch) -> int:
    round_trip_s = usual_round_trip_s(watch)
    return int(_MOST_SHARE_OF_PERIOD / round_trip_s) if round_trip_s <= LONGEST_ROUND_TRIP_S else 0


def easy_rate_hz(watch: Watch, *, despite_losses: bool = False) -> int | None:
    if not highest_rate_hz(watch):
        return None
    # One loss may be chance. With more, the next count may well be higher.
    lost = lost_replies(watch)
    lost_share = 0.0 if despite_losses or lost <= 1 else (lost + 1.5 * lost**0.5) / watch.asked
    easy = (
        rate_hz
        for rate_hz in _ROUND_RATES_HZ
        if rate_hz * usual_round_trip_s(watch) <= _EASY_SHARE_OF_PERIOD
        and lost_share * round(REPLY_WITHIN_S * rate_hz) <= EASY_SHARE_UNSAMPLED
    )
    return next(easy, MIN_RATE_HZ)


def link_findings(watch: Watch, rate_hz: int) -> Iterator[Finding]:
    takes = f"An exchange takes {usual_round_trip_s(watch) * 1000:.2f} ms"
    if not (easy_hz := easy_rate_hz(watch)):
        yield Finding(
            "slow_link",
            f"{takes}. At any rate it may take {LONGEST_ROUND_TRIP_S * 1000:g} ms at most, "
            "or after a lost reply STOP could come too late.",
            "Plug the adapter into the host itself, with no hub or virtual machine between.",
        )
        return
    if highest_rate_hz(watch) < rate_hz:
        message = f"{takes}, which is over {_MOST_SHARE_OF_PERIOD:.0%} of a period at {rate_hz} Hz."
        yield Finding("slow_link", message, f"Use --rate-hz {easy_hz}, or set rate_hz = {easy_hz} in the station.")
    if lost := lost_replies(watch):
        level: Literal["fail", "warn"] = "fail" if lost > MOST_LOST_SHARE * watch.asked else "warn"
        slower = (
            f" At --rate-hz {easy_hz}, the gaps would spoil no run." if easy_hz < rate_hz and level == "warn" else ""
        )
        message = f"{lost} of {watch.asked} replies were lost or too late."
        yield Finding("lossy_link", message, LOSS_REMEDY + slower, level)


def tick_s(boards: Sequence[tuple[Exchanger, Board]]) -> float:
    """How long it usually takes to serve them all once, as the loop does it."""
    clock, most, times_s = boards[0][0].clock, most_in_flight([exchanger for exchanger, _ in boards]), []
    with at_loop_priority():
        for _ in range(_TICKS_TIMED):
            began_s = clock.now()
            flying: deque[Callable[[], object]] = deque()
            for exchanger, board in boards:
                if len(flying) == most:
                    flying.popleft()()
                deadline_s = clock.now() + REPLY_WITHIN_S
                reply_id = exchanger.post(board.can_id, board.template.query, deadline_s)
                flying.append(functools.partial(exchanger.collect, reply_id, deadline_s))
            for collect in flying:
                collect()
            times_s.append(clock.now() - began_s)
            clock.wait(clock.now() + 0.001)
    return sorted(times_s)[len(times_s) * 3 // 4]


def highest_group_rate_hz(one_tick_s: float) -> int:
    return min(MAX_RATE_HZ, int(_MOST_SHARE_OF_PERIOD / one_tick_s))


def easy_group_rate_hz(one_tick_s: float) -> int | None:
    return next((rate_hz for rate_hz in _ROUND_RATES_HZ if rate_hz * one_tick_s <= _EASY_SHARE_OF_PERIOD), None)


def group_findings(one_tick_s: float, axes: int, rate_hz: int) -> Iterator[Finding]:
    if (highest_hz := highest_group_rate_hz(one_tick_s)) < rate_hz:
        easy_hz = easy_group_rate_hz(one_tick_s)
        yield Finding(
            "slow_link",
            f"This link serves {axes} axes at {highest_hz} Hz at most, and not at {rate_hz}.",
            f"Use {f'--rate-hz {easy_hz}' if easy_hz else 'a quicker adapter'}, or move and hold fewer axes.",
        )
