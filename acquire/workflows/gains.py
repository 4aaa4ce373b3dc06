"""Choosing a position loop's gains: the softest that track well, far from instability."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from acquire.plan.station import Gains, Station
from acquire.protocol.board import Board
from acquire.safety.limits import resolution_of

FEEDFORWARD_KEY = "servo.current_feedforward"
_DELAY_S = 1.5e-4
_SLOWEST_CURRENT_LOOP_HZ = 100.0
_DAMPING_RATIOS = np.geomspace(0.7, 0.15, 12)
_WELL_DAMPED = 0.35
_HIDDEN_ROTOR_SHARE = 1 / 8  # Inside a gear's play, the loop moves the rotor alone.


class Caution(NamedTuple):
    margin: float  # Either gain, or both, could be this many times larger, or kd smaller, and the loop stay stable.
    noise_caps: float


_WANTED, LEAST_CAUTION = Caution(2.5, 0.7), Caution(2.0, 2.0)


@dataclass(frozen=True)
class Lags:
    """Of the encoder's tracking filter and the current loop."""

    filter_rad_s: float
    current_rad_s: float
    winding_s: float = 0.0  # Its inductance over its resistance.
    feedforward: float = 0.0  # The share of the resistance's voltage that the board applies at once.

    def is_stable(self, inertia_kg_m2: float, kp_nm_rad: float, kd_nm_s_rad: float) -> bool:
        """With no help from friction."""
        s: Any = np.polynomial.Polynomial([0, 1])
        natural = self.filter_rad_s
        winding, current_loop = self.winding_s * s + 1, s / self.current_rad_s + 1
        shaft = inertia_kg_m2 * s**2 * winding * current_loop * (_DELAY_S * s + 1) * (s / natural + 1) ** 2
        control = kp_nm_rad * (2 * s / natural + 1) + kd_nm_s_rad * s
        drive = winding + self.feedforward * s / self.current_rad_s
        return bool((shaft + control * drive).trim().roots().real.max() < 0)


def lags_of(board: Board) -> Lags:
    """Older firmware stores the current loop's gains, whose bandwidth is ki over the winding's resistance."""
    by_gains = board.setting("servo.pid_dq.ki") / (board.setting("motor.resistance_ohm") or math.nan)
    choices = (math.tau * board.setting("servo.pid_dq_hz"), by_gains, math.tau * _SLOWEST_CURRENT_LOOP_HZ)
    lags = Lags(board.encoder.filter_rad_s, next(rad_s for rad_s in choices if rad_s > 0))
    winding_s = board.setting("motor.inductance_q_H") / (board.setting("motor.resistance_ohm") or math.nan)
    if winding_s > 0 and (feedforward := board.setting(FEEDFORWARD_KEY)) > 0:
        return replace(lags, winding_s=winding_s, feedforward=min(feedforward, 1.0))
    return lags


@dataclass(frozen=True)
class GainChooser:
    station: Station
    board: Board
    least_kg_m2: float
    likely_kg_m2: float
    most_kg_m2: float

    def nearest(self, wanted_kp_nm_rad: float, enough_kp_nm_rad: float) -> Gains:
        """The wanted stiffness if it is safe, else the stiffest that is. Caution is eased only to reach enough."""
        quiet = self._stiffest(wanted_kp_nm_rad, _WANTED)
        return quiet if quiet.kp_nm_rad >= enough_kp_nm_rad else self._stiffest(enough_kp_nm_rad, LEAST_CAUTION)

    def _stiffest(self, kp_nm_rad: float, caution: Caution) -> Gains:
        while not (gains := self._damped(kp_nm_rad, caution)):
            kp_nm_rad *= 0.92
        return gains

    def _damped(self, kp_nm_rad: float, caution: Caution) -> Gains | None:
        """As well damped as is safe, and if it can be, safe for a rotor alone too."""
        for least_kg_m2, least_ratio in (
            (_HIDDEN_ROTOR_SHARE * self.least_kg_m2, _WELL_DAMPED),
            (self.least_kg_m2, 0.0),
        ):
            for ratio in _DAMPING_RATIOS[least_ratio <= _DAMPING_RATIOS]:
                kd_nm_s_rad = 2 * ratio * math.sqrt(kp_nm_rad * self.likely_kg_m2)
                gains = Gains(kp_nm_rad=float(f"{kp_nm_rad:.3g}"), kd_nm_s_rad=float(f"{kd_nm_s_rad:.3g}"))
                is_quiet = noise_share(self.station, self.board, gains) <= caution.noise_caps
                if is_quiet and self._has_margin(gains, least_kg_m2, caution.margin):
                    return gains
        return None

    def _has_margin(self, gains: Gains, least_kg_m2: float, margin: float) -> bool:
        lags = lags_of(self.board)
        return all(
            lags.is_stable(inertia_kg_m2, more_kp * gains.kp_nm_rad, more_kd * gains.kd_nm_s_rad)
            for inertia_kg_m2 in (least_kg_m2, self.most_kg_m2)
            for more_kp, more_kd in ((margin, margin), (margin, 1), (1, margin), (1, 1 / margin))
        )


def noise_share(station: Station, board: Board, gains: Gains) -> float:
    """The share of the cap that the encoder's step and noise alone ask for, at most."""
    noise_nm = resolution_of(station, board).noise_nm(gains.kp_nm_rad, gains.kd_nm_s_rad)
    return noise_nm * station.conversion.rad_per_rev / station.limits.cap_nm
