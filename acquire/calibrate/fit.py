"""The figures that balance a robot's torques best, held near the drawing where the logs say nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from acquire.calibrate.balance import Balance, Smoothed, balances
from acquire.calibrate.dynamics import Dynamics
from acquire.calibrate.motion import Motion
from acquire.calibrate.unknowns import Figures, Unknowns
from acquire.identify.covariance import Covariance
from acquire.identify.prior import Prior
from acquire.identify.problem import Linearisation
from acquire.plan.tape import Floats
from acquire.uncertainty.bootstrap import block_sums

_PASSES, _MOST_STEPS = 3, 12
_SHARES, _TRIFLING_COST = (1.0, 0.5, 0.2, 0.05), 0.1  # Of a step of Gauss and Newton; and in standard errors squared.
_BLOCK_S, _SAMPLES_A_BLOCK = 0.5, 2
_GROSS = 4.0  # A block that misses by this many times the usual counts for less, as when a link was touched.
_LEAST_NOISE_RAD = 1e-5
_SCALE_SD_SHARE = 0.002


@dataclass(frozen=True, eq=False)
class RobotFit:
    unknowns: Unknowns
    scaled: Floats
    figures: Figures
    covariance: Covariance


class _Pass:
    """What one pass over the logs leaves: the cost near the figures, in terms of `Figures.linear`."""

    def __init__(self, unknowns: Unknowns, usual_rad2: Floats) -> None:
        joints, self._size, self._usual_rad2 = len(unknowns.robot.joints), unknowns.size, usual_rad2
        self.grams = np.zeros((joints, self._size + 1, self._size + 1))
        self.blocks: list[list[Floats]] = [[] for _ in range(joints)]  # The length, the trust, the mean square.
        self.scores: list[list[Floats]] = [[] for _ in range(joints)]
        self._places: dict[int, list[int]] = {}

    def add(self, balance: Balance, row_s: float) -> None:
        joint, self._places[balance.joint], table = balance
        sums = block_sums(np.column_stack([np.ones(len(table)), table[:, 0] ** 2]), _BLOCK_S / row_s)
        trusts = np.minimum(1.0, _GROSS**2 * self._usual_rad2[joint] * sums[:, 0] / (sums[:, 1] + 1e-300))
        table = table * np.repeat(np.sqrt(trusts * row_s), sums[:, 0].astype(int))[:, None]
        at = np.r_[0, np.add(balance.unknowns, 1)]
        self.grams[joint][np.ix_(at, at)] += table.T @ table
        self.scores[joint].append(block_sums(table[:, :1] * table[:, 1:], _BLOCK_S / row_s))
        self.blocks[joint].append(np.column_stack([sums[:, 0] * row_s, trusts, sums[:, 1] / sums[:, 0]]))

    @property
    def usual_rad2(self) -> Floats:
        """Of a block's mean square, among those in which the joint moved."""
        squares = (np.vstack(blocks)[:, 2] for blocks in self.blocks)
        return np.array([np.median(own[own >= 1e-3 * own.mean()]) + _LEAST_NOISE_RAD**2 for own in squares])

    @property
    def weights(self) -> Floats:
        """Much of a miss is what the model lacks, which does not average out. So a block counts as few samples."""
        noises = np.array([np.vstack(own).prod(axis=1).mean() for own in self.blocks])
        return np.asarray(_SAMPLES_A_BLOCK / (noises + _BLOCK_S * _LEAST_NOISE_RAD**2))

    @property
    def all_scores(self) -> Floats:
        scores = np.zeros((sum(map(len, self.scores[0])), self._size))
        for joint, weight in enumerate(self.weights):
            scores[:, self._places[joint]] += weight * np.vstack(self.scores[joint])
        return scores


def fit_robot(
    unknowns: Unknowns, motions: Sequence[Motion], total_mass_kg: float | None, on_progress: Callable[[float], None]
) -> RobotFit:
    robot, scaled = unknowns.robot, np.zeros(unknowns.size)
    pieces = [(number, piece) for number, motion in enumerate(motions) for piece in motion.pieces()]
    usual_rad2 = np.full(len(robot.joints), np.inf)
    for done in range(_PASSES + 1):
        figures, found = unknowns.figures(scaled), _Pass(unknowns, usual_rad2)
        dynamics = Dynamics(robot.fixed(figures.on(robot)))
        for at, (_, piece) in enumerate(pieces):
            on_progress((done + at / len(pieces)) / (_PASSES + 1))
            smoothed = Smoothed(piece, robot, figures.delay_s)
            for balance in balances(smoothed, unknowns, figures, dynamics):
                found.add(balance, smoothed.row_s)
        gram = np.tensordot(found.weights, found.grams, 1) + _weighing(unknowns, figures, total_mass_kg)
        if done < _PASSES:
            scaled, usual_rad2 = _solved(unknowns, scaled, gram), found.usual_rad2
    slopes, everything = unknowns.slopes(scaled), np.arange(unknowns.size)
    to_scaled, scores = scipy.linalg.block_diag(1.0, slopes), found.all_scores @ slopes
    logs = np.repeat([number for number, _ in pieces], list(map(len, found.scores[0])))
    linear = Linearisation(scaled, everything, (to_scaled.T @ gram @ to_scaled)[None], scores, scores**2, logs)
    prior = Prior(np.ones(unknowns.size), np.ones(unknowns.size), np.zeros(unknowns.size))
    return RobotFit(unknowns, scaled, figures, Covariance(linear, prior, everything))


def _weighing(unknowns: Unknowns, figures: Figures, total_mass_kg: float | None) -> Floats:
    """The scale's reading, as one more row."""
    row, robot = np.zeros(unknowns.size + 1), unknowns.robot
    if total_mass_kg:
        masses_kg = dict(enumerate(robot.model.body_mass)) | {
            body: link.mass_kg for body, link in figures.links.items()
        }
        row[0] = sum(masses_kg[body] for body in robot.bodies) - total_mass_kg
        row[[1 + unknowns.of_link(body)[0] for body in figures.links]] = 1.0
        row /= _SCALE_SD_SHARE * total_mass_kg
    return np.outer(row, row)


def _solved(unknowns: Unknowns, scaled: Floats, gram: Floats) -> Floats:
    sizes = np.sqrt(np.diag(gram)) + 1e-150
    squares, ways = np.linalg.eigh(gram / sizes / sizes[:, None])
    root, was = (ways * np.sqrt(squares.clip(0.0))).T * sizes, unknowns.figures(scaled).linear
    lows, highs = unknowns.bounds

    def residuals(trial: Floats) -> Floats:
        return np.append(root[:, 0] + root[:, 1:] @ (unknowns.figures(trial).linear - was), trial)

    for _ in range(_MOST_STEPS):
        now, slopes = residuals(scaled), np.vstack([root[:, 1:] @ unknowns.slopes(scaled), np.eye(len(scaled))])
        upper = np.linalg.qr(np.column_stack([slopes, now])).R[:-1]
        step = scipy.optimize.lsq_linear(upper[:, :-1], -upper[:, -1], (lows - scaled, highs - scaled), "bvls").x
        costs = [np.sum(residuals(scaled + share * step) ** 2) for share in _SHARES]
        if min(costs) > now @ now - _TRIFLING_COST:
            break
        scaled = scaled + _SHARES[int(np.argmin(costs))] * step
    return scaled
