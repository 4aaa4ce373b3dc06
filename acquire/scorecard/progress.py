"""Motors side by side, with one account of how far they all are."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from acquire.data.dataset import Dataset, label_of
from acquire.scorecard.stages import Tell
from acquire.workers import in_parallel

_Result = TypeVar("_Result")

_FIXED_S = 30.0  # A motor costs as much as this much more of its logs.


def side_by_side(work: Callable[[Dataset, Tell], _Result], motors: Sequence[Dataset], tell: Tell) -> list[_Result]:
    news, parent, shares = multiprocessing.get_context("fork").SimpleQueue(), os.getpid(), dict[int, float]()
    sizes_s = [_FIXED_S + sum(entry.record["timing"]["duration_s"] for entry in motor.usable) for motor in motors]

    def pass_on() -> None:
        while not news.empty():
            number, words, share = news.get()
            if share == 1.0 and number not in shares:  # It came from the cache, and says nothing of the time left.
                sizes_s[number] = 0.0
                continue
            shares[number] = max(share, shares.get(number, 0.0))
            done_s = sum(sizes_s[at] * done for at, done in shares.items())
            tell(f"{label_of(motors[number].key)}: {words}", done_s / sum(sizes_s))

    def one(number: int) -> _Result:
        def report(words: str, share: float) -> None:
            news.put((number, words, share))
            if os.getpid() == parent:
                pass_on()

        result = work(motors[number], lambda words, share: report(words, 0.999 * share))
        report("done", 1.0)
        return result

    return list(in_parallel(one, range(len(motors)), pass_on))
