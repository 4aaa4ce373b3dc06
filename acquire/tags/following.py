"""One tag against one encoder: tag = ratio × the encoder one latency before + what the play adds."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from acquire.plan.tape import Floats
from acquire.tags.encoder import EncoderPath
from acquire.uncertainty.bootstrap import block_counts, block_sums, effective_blocks, lowest_of_parabola
from acquire.uncertainty.estimate import Estimate

LAGS_S = np.linspace(-0.1, 0.5, 121)
_LOST_AFTER_FRAMES = 2.5
_MOST_SCANNED = 5000
_RIVAL_FACTOR, _LIKELY_LAG_S = 3.0, 0.05
_FIRST_PLAY_RAD, _PLAY_RANGE_RAD = 0.004, (0.001, 0.1)
_BLOCKS = 24
_OUTLIER_SIGMAS = 8.0
# A corner's error depends on how the tag lies on the pixels. It repeats with the angle, so no bootstrap sees it all.
_CORNER_BIAS_PX = 0.05
_MAKING_BIAS = 0.001  # No print is quite square, and no lens quite as calibrated.
_LEAN_SHARE = 0.35  # A tag that leans turns about its normal by only the cosine.
_STAMP_BIAS_S = 0.0005
_RATTLE_SHARE = 0.9  # An output that rattles in its play does so in step with the motion, and that looks like latency.

_ANGLE, _SPEED, _FLANKS = 0, 1, slice(2, 4)


class Correlation(NamedTuple):
    coefficient: float
    slope: float
    lag_s: float
    rival_s: float  # How far off the furthest lag is that does about as well.


@dataclass(frozen=True, eq=False)
class Following:
    """`ratio` has the sign of the tag's turning. `encoder_rad` is as it was one latency before each frame."""

    ratio: Estimate
    latency_s: Estimate
    t_s: Floats
    tag_rad: Floats
    encoder_rad: Floats
    residual_rad: Floats
    bias_rad: float


def unwrapped(t_s: Floats, angle_rad: Floats, encoder: EncoderPath) -> Floats:
    """While a tag was lost it may have made whole turns. The encoder counts those, at the slope that was seen."""
    steps_rad = np.remainder(np.diff(angle_rad) + math.pi, math.tau) - math.pi
    seen = np.diff(t_s) < _LOST_AFTER_FRAMES * np.median(np.diff(t_s))
    moved_rad = np.diff(encoder.angle_rad(t_s))
    slope = steps_rad[seen] @ moved_rad[seen] / max(float(moved_rad[seen] @ moved_rad[seen]), 1e-300)
    steps_rad += np.where(seen, 0.0, math.tau * np.round((slope * moved_rad - steps_rad) / math.tau))
    return np.cumsum(np.append(0.0, steps_rad))


def correlate(t_s: Floats, angle_rad: Floats, encoder: EncoderPath) -> Correlation:
    """At the lag where the two agree best."""
    every = 1 + len(t_s) // _MOST_SCANNED
    tag_rad = angle_rad[::every] - angle_rad[::every].mean()

    def at(lags_s: Floats) -> tuple[Floats, Floats]:
        lagged_rad = encoder.angle_rad(t_s[::every] - lags_s[:, None])
        lagged_rad -= lagged_rad.mean(axis=1, keepdims=True)
        products, powers = lagged_rad @ tag_rad, np.maximum((lagged_rad**2).sum(axis=1), 1e-100)
        return products / np.sqrt(powers * max(tag_rad @ tag_rad, 1e-100)), products / powers

    around = sliding_window_view(np.pad(-np.abs(at(LAGS_S)[0]), 1, "edge"), 3)
    peaks = np.flatnonzero(around[:, 1] == around.min(axis=1))
    lags_s = np.interp(peaks + lowest_of_parabola(around[peaks]) - 1, np.arange(len(LAGS_S)), LAGS_S)
    coefficients, slopes = at(lags_s)
    # The middle of a sine agrees just as well every half period.
    unexplained = np.maximum(1 - coefficients**2, 1e-6)
    rivals = np.flatnonzero(unexplained <= min(_RIVAL_FACTOR * unexplained.min(), unexplained.min() + 0.01))
    best = rivals[np.abs(lags_s[rivals] - _LIKELY_LAG_S).argmin()]
    rival_s = np.abs(lags_s[rivals] - lags_s[best]).max()
    return Correlation(*map(float, (coefficients[best], slopes[best], lags_s[best], rival_s)))


def follow(t_s: Floats, tag_rad: Floats, encoder: EncoderPath, side_px: float, lean: float) -> Following:
    """Play delays the output too, by more the slower it goes, so the correlation's peak is found again with it.

    `lean` is the sine of the angle between the tag's normal and the axis that it seems to turn about.
    """
    _, _, lag_s, rival_s = correlate(t_s, tag_rad, encoder)
    play_rad = _FIRST_PLAY_RAD
    kept = np.ones(len(t_s), bool)
    for _ in range(3):
        then_s = t_s - lag_s
        columns = np.column_stack(
            [
                encoder.angle_rad(then_s),
                encoder.speed_rad_s(then_s),
                encoder.flanks(then_s, play_rad),
                np.ones(len(t_s)),
            ]
        )
        values = np.linalg.lstsq(columns[kept], tag_rad[kept], rcond=1e-9)[0]
        residual_rad = tag_rad - columns @ values
        # A hand across a corner spoils a frame without losing the tag.
        kept = np.abs(residual_rad) <= _OUTLIER_SIGMAS * np.quantile(np.abs(residual_rad), 0.8)
        lag_s -= float(values[_SPEED] / values[_ANGLE])
        play_rad = float(np.clip(-2 * values[_FLANKS].sum() / values[_ANGLE], *_PLAY_RANGE_RAD))
    columns, residual_rad, ratio = columns[kept], residual_rad[kept], float(values[_ANGLE])
    # By angle, so that the passes over one place, which err alike, are drawn together. And by time; the wider counts.
    spreads = [_spread(columns[order], residual_rad[order]) for order in (np.argsort(columns[:, _ANGLE]), slice(None))]
    ratio_sd, speed_sd = (
        max((spread[column] for spread in spreads), key=lambda one: one.half_width) for column in (0, 1)
    )
    bias_rad = _CORNER_BIAS_PX / side_px
    ratio_bias = bias_rad / float(np.ptp(columns[:, _ANGLE]))
    rattle_rad = math.sqrt(max(0.0, residual_rad.var() - bias_rad**2))
    rattle_s = _RATTLE_SHARE * rattle_rad / abs(ratio) / float(columns[:, _SPEED].std())
    return Following(
        Estimate(ratio, ratio_sd.sd, ratio_sd.dof).widened(
            ratio_bias, ratio * _MAKING_BIAS, ratio * _LEAN_SHARE * lean**2
        ),
        Estimate(lag_s, speed_sd.sd / abs(ratio), speed_sd.dof).widened(_STAMP_BIAS_S, rattle_s, rival_s),
        t_s[kept],
        tag_rad[kept] - values[-1],
        columns[:, _ANGLE],
        residual_rad,
        bias_rad,
    )


def _spread(columns: Floats, residual_rad: Floats) -> list[Estimate]:
    """Of each coefficient, over a block bootstrap in the order of the rows."""
    influence = np.linalg.pinv(columns, rcond=1e-9).T
    shares = block_sums(influence * residual_rad[:, None], max(2.0, len(columns) / _BLOCKS))
    weights = block_sums(influence**2, max(2.0, len(columns) / _BLOCKS))
    sds = (block_counts(len(shares))[1:] @ shares).std(axis=0)
    blocks = [effective_blocks(column) for column in weights.T]
    return [
        Estimate(0.0, sd * math.sqrt(count / max(count - 2, 1)), count - 1)
        for sd, count in zip(sds, blocks, strict=True)
    ]
