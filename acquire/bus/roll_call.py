"""Hearing from everything on a bus, although the replies to a broadcast get lost."""

from collections import defaultdict
from collections.abc import Collection

from acquire.bus.exchange import Exchanger
from acquire.protocol import frames

_LISTEN_S = 0.04
_SWEEP_S = 0.003  # One frame in flight is all that an old adapter can be trusted with.
_OLD_ADAPTER_FORWARDS = 3
_BROADCASTS = 2  # Replies can collide, and the first after a pause can be lost.
_BROADCASTS_INTO_SILENCE = 5
_TRIES_BY_NAME = 5


def roll_call(exchanger: Exchanger, payload: bytes, expected_ids: Collection[int] = ()) -> dict[int, list[bytes]]:
    """Every reply, by id and in the order heard. The payload must do no harm if it arrives many times."""
    heard: dict[int, list[bytes]] = defaultdict(list)

    def call(listen_s: float, to_id: int = frames.BROADCAST) -> None:
        for board_id, reply in exchanger.gather(payload, listen_s, to_id):
            heard[board_id].append(reply)

    for attempt in range(_BROADCASTS_INTO_SILENCE):
        if attempt < _BROADCASTS or not heard:
            call(_LISTEN_S * max(1, attempt))
    # Once even if it was heard: of two boards on one id, a broadcast may have lost the second.
    for attempt in range(_TRIES_BY_NAME):
        for board_id in expected_ids:
            if not attempt or board_id not in heard:
                call(_LISTEN_S / 4, board_id)
    # Adapters up to 2025-07 pass on only the first three replies, and low ids always come first.
    if len(heard) >= _OLD_ADAPTER_FORWARDS:
        for board_id in range(sorted(heard)[_OLD_ADAPTER_FORWARDS - 1], frames.BROADCAST):
            if board_id not in heard:
                call(_SWEEP_S, board_id)
        call(_LISTEN_S)
    exchanger.avoid(heard)
    return dict(sorted(heard.items()))
