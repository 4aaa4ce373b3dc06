"""Failures to rehearse, written `name[:value]@seconds[+duration][/can_id]`."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from acquire.errors import BadInput
from acquire.plan.textfile import suggest
from acquire.protocol import modes


class Failure(NamedTuple):
    meaning: str
    lasts_s: float | None = None  # None happens once.
    values: tuple[float, float] | None = None  # The range of its value, if it takes one.
    default: float | None = None


FAILURES = {
    "fault": Failure("the board latches this fault code", None, (min(modes.FAULT_NAMES), 50), 33),
    "limiter": Failure("the board reports this limiter code", 0.1, (modes.FIRST_LIMITER, 105), 97),
    "watchdog": Failure("the board enters mode 11"),
    "reboot": Failure("the board restarts"),
    "stopped": Failure("someone else stops the board"),
    "ignore-stop": Failure("the board ignores STOP", math.inf),
    "deaf": Failure("the board neither hears nor answers, as if its own cable were cut", math.inf),
    "heat": Failure("the board's temperature jumps to this many °C", None, (0, 150), 68),
    "motor-heat": Failure("the motor's temperature jumps to this many °C", None, (0, 250), 110),
    "heat-spike": Failure("one reply has this wild temperature, in °C", None, (-300, 1000), 150),
    "nan": Failure("one reply has a NaN position"),
    "spike": Failure("one reply has this wild speed, in rev/s", None, (-1e6, 1e6), 1000),
    "incomplete": Failure("one reply lacks registers"),
    "block": Failure("the shaft is held still", math.inf),
    "overspeed": Failure("the shaft is spun at 1.5 times the station's speed limit", 0.1),
    "push": Failure("the shaft is pushed at this many rad/s; by default toward the stop", 0.6, (-100, 100)),
    "lose": Failure("one reply is lost"),
    "late": Failure("one reply comes this many seconds late", None, (0, 10), 0.02),
    "double": Failure("one reply comes twice"),
    "garble": Failure("one reply line is broken"),
    "chatter": Failure("another board talks on the bus", 0.1),
    "loss": Failure("this share of the replies is lost", math.inf, (0, 1), 0.05),
    "slow": Failure("each reply takes this many seconds more", math.inf, (0, 1), 0.002),
    "stall": Failure("the adapter holds everything back for this many seconds", None, (0, 10), 0.03),
    "marginal": Failure("this share of the frames with bit-rate switching is lost", math.inf, (0, 1), 0.5),
    "bus-off": Failure("the adapter goes bus-off until it is restarted, and still says OK"),
    "mute": Failure("replies cease, and commands still arrive", math.inf),
    "silence": Failure("the CAN cable is cut, and frames queue in the adapter", math.inf),
    "err": Failure("the adapter answers every line with ERR", math.inf),
    "jam": Failure("the adapter reads nothing, so that writes block", math.inf),
    "unplug": Failure("the adapter is unplugged"),
    "camera-drop": Failure("the camera loses frames", 0.1),
    "camera-stall": Failure("the camera sends no more frames", math.inf),
}

OF_A_BOARD = frozenset(list(FAILURES)[: list(FAILURES).index("lose")])  # They come first.
_NUMBER = r"\d+\.?\d*|\.\d+"
_SPEC = re.compile(rf"([a-z-]+)(?::(-?(?:{_NUMBER})))?@({_NUMBER})(?:\+({_NUMBER}))?(?:/(\d{{1,3}}))?")


@dataclass(frozen=True)
class Injection:
    name: str
    value: float | None
    at_s: float
    lasts_s: float | None
    can_id: int | None = None


def parse_injection(spec: str) -> Injection:
    match = _SPEC.fullmatch(spec.strip().lower())
    if not match:
        raise BadInput(f"--inject {spec}: write name[:value]@seconds[+duration], as in fault:33@1.5")
    name, value, at_s, lasts_s, can_id = match.groups()
    if name not in FAILURES:
        raise BadInput(f"--inject {spec}: there is no failure {name}. {suggest(name, FAILURES)}")
    failure = FAILURES[name]
    if value and not failure.values:
        raise BadInput(f"--inject {spec}: {name} takes no value. Write {name}@{at_s}")
    if value and failure.values and not failure.values[0] <= float(value) <= failure.values[1]:
        raise BadInput(f"--inject {spec}: give a value from {failure.values[0]:g} to {failure.values[1]:g}.")
    if lasts_s and failure.lasts_s is None:
        raise BadInput(f"--inject {spec}: {name} happens once. Leave out +{lasts_s}")
    if can_id and name not in OF_A_BOARD:
        raise BadInput(f"--inject {spec}: {name} strikes no one board. Leave out /{can_id}")
    return Injection(
        name,
        float(value) if value else failure.default,
        float(at_s),
        float(lasts_s) if lasts_s else failure.lasts_s,
        int(can_id) if can_id else None,
    )


class Schedule:
    """Injections, timed from the first motion frame.

    Those that concern a board strike the one that they name, or else the first to have moved in the latest run.
    """

    def __init__(self, injections: Iterable[Injection] = ()) -> None:
        self._waiting = list(injections)
        self._start_s = math.inf
        self._moving: set[int] = set()
        self.aimed_ids = {each.can_id for each in self._waiting if each.can_id}
        self.target_id: int | None = None

    def note_motion(self, can_id: int, now_s: float) -> None:
        self._start_s = min(self._start_s, now_s)
        self.target_id = self.target_id if self._moving else can_id
        self._moving.add(can_id)

    def note_stop(self, can_id: int) -> None:
        self._moving.discard(can_id)

    def concerns(self, can_id: int) -> bool:
        return can_id == self.target_id or can_id in self.aimed_ids

    def due(self, name: str, now_s: float, can_id: int | None = None) -> Injection | None:
        """The injection of this name that applies now. One that happens once is used up by asking."""
        for injection in self._waiting:
            if injection.name != name or (can_id and can_id != (injection.can_id or self.target_id)):
                continue
            if (since_s := now_s - self._start_s - injection.at_s) >= 0:
                if injection.lasts_s is None:
                    self._waiting.remove(injection)
                    return injection
                if since_s < injection.lasts_s:
                    return injection
        return None
