"""The replay error of one training log, and how it changes with each parameter."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from acquire.backends.replay import Replayed, replay_all, state_resets
from acquire.data.log import Log
from acquire.identify.ripple_map import (
    SLIDING_RAD_S,
    SmoothShapes,
    add_responses,
    friction_slope_nm_s_rad,
    mean_ripple_nm,
)
from acquire.identify.space import Indices
from acquire.model.actuator import Actuator
from acquire.model.terms.ripple import Ripple
from acquire.plan.tape import Floats

BLOCK_S = 1.0
_BIN_S = 0.005  # Rows are averaged over this time, since no mechanics are faster.
_OUTLYING = 2.0  # Multiples of the log's usual error, beyond which an error counts in proportion, and not squared.
_STEEPEST = 3.0  # Multiples of the slopes' 90th percentile.
_AROUND_S = 0.15
_SQUARE_TAKEN = 0.84  # Of the wander. Not all of it, since the level of friction is to be fitted too.
_RESET_NOISES = 4.0  # Multiples of the measured position's noise.
_MOST_DAMPING_LOST = 0.7
_BLOWN_UP = 1e3
_TRIFLING_SHARE = 0.005  # Of the torque.
_MOST_BLOCKS = 4  # At a time, so that their table stays in the processor's cache.


class Nudge(NamedTuple):
    """A step of this length away from a point: in its actuator, or else in one of its ripple's smooth shapes."""

    actuator: Actuator
    step: float
    shape: int | None = None


class Misfit:
    """Position and torque, each in multiples of its usual error in this log, and each second counting as one."""

    def __init__(self, log: Log, shapes: SmoothShapes) -> None:
        self.log, self._shapes, known = log, shapes, np.isfinite(log.position_rad)
        self._angle_rad = np.interp(log.t_s, log.t_s[known], log.position_rad[known])
        self.rotor_rad = self._angle_rad / log.controller.output_per_rotor
        self._measured = np.nan_to_num([log.position_rad, log.torque_nm])
        rows_per_bin = max(1, round(_BIN_S * log.rate_hz))
        self.bin_s = rows_per_bin / log.rate_hz
        self._firsts, self._bin_rows = np.arange(0, len(log.t_s) - rows_per_bin + 1, rows_per_bin), rows_per_bin
        self._counted = np.array([[1.0], [log.has_torque]]) * log.scored / rows_per_bin
        self._usual = self._wander = np.ones((2, len(self._firsts)))
        self.usual_miss, self._bin_cost = np.ones(2), 0.0  # The first is in rad and in N·m.
        trifle_nm = _TRIFLING_SHARE * math.sqrt(np.nanmean(log.counted_nm[log.scored] ** 2)) + 1e-9
        trifle_rad = trifle_nm / log.commands.kp_nm_rad.max() if log.commands.kp_nm_rad.any() else 0.0
        self._least_miss = np.array([max(log.controller.position_step_rad / 4, trifle_rad), trifle_nm])
        self._state_reset = np.full((4, len(log.t_s)), np.nan)
        # For white noise, the median third difference is 3 σ.
        noise_rad = max(np.median(np.abs(np.diff(self._angle_rad, 3))) / 3, log.controller.position_step_rad / 3)
        self._state_reset[2], self._state_reset[3] = (
            _RESET_NOISES * noise_rad,
            _RESET_NOISES * noise_rad * log.rate_hz / math.sqrt(2),
        )
        self.rough = True  # Whether even the residual itself is worked out in long steps.
        self.blocks = max(1, round(log.duration_s / BLOCK_S))
        self._block_starts = np.arange(self.blocks) * len(self._firsts) // self.blocks  # In bins.
        self._latest_ripple: tuple[Ripple, Floats] | None = None

    def cut_into_pieces(self, piece_s: float) -> None:
        """Multiple shooting: this often, the twin's shaft is reset to where the real one was, at its speed."""
        rows = np.flatnonzero(self.log.scored)
        rows = rows[1:][np.diff(self.log.t_s[rows] // piece_s) > 0]
        self._state_reset[:2] = state_resets(self.log)[:2]
        self._state_reset[:2, rows] = self.log.position_rad[rows], self.log.speed_rad_s[rows]
        self._state_reset[0, np.isnan(self._state_reset[1])] = np.nan

    def _external_torque(self, ripple: Ripple) -> Floats:
        """The ripple, as `Rows.external_torque`."""
        if not self._latest_ripple or self._latest_ripple[0] != ripple:
            before_rad = np.r_[self._angle_rad[0], self._angle_rad[:-1]]
            stiffness_nm_rad = self._shapes.stiffness_nm_rad(ripple, self.rotor_rad)
            self._latest_ripple = (
                ripple,
                np.array([-mean_ripple_nm(ripple, self.rotor_rad), before_rad, stiffness_nm_rad]),
            )
        return self._latest_ripple[1]

    @functools.cached_property
    def _shape_torques(self) -> list[Floats]:
        """How that changes with each N·m of each smooth shape."""
        ripples = (
            Ripple(tuple(shape), self.log.controller.output_per_rotor) for shape in self._shapes.waves.T.tolist()
        )
        return [self._external_torque(ripple) * [[1.0], [0.0], [1.0]] for ripple in ripples]

    def replays(self, actuators: Sequence[Actuator], ripple: Ripple) -> Floats:
        """As `replay_all`. The actuators have no ripple of their own."""
        torques = [self._external_torque(ripple)] * len(actuators)
        return replay_all(actuators, self.log, torques, self._state_reset, rough=self.rough)

    def _misses(self, replays: Floats) -> Floats:
        """Twin less real: by twin, then in rad and in N·m, by bin."""
        by_row = replays[:, :2] - self._measured
        by_row *= self._counted
        parts = (by_row[..., start :: self._bin_rows][..., : len(self._firsts)] for start in range(self._bin_rows))
        return functools.reduce(np.add, parts)

    def weigh_by(self, replays: Floats, usual: Floats | None = None) -> None:
        """Where a little more friction changes much, as in stick-slip, no twin can be right, and errors count less.

        The second of the two replays has that much more.
        """
        misses, with_more_friction = np.nan_to_num(self._misses(replays))
        wander = with_more_friction - misses
        changes = scipy.ndimage.uniform_filter1d(wander[0] ** 2, max(1, round(_AROUND_S / self.bin_s))).clip(0.0)
        friction_sensitivity = np.sqrt(1 + changes / (2 * np.median(changes) + 0.01 * changes.mean() + 1e-300))
        usual = np.sqrt(np.mean((misses / friction_sensitivity) ** 2, axis=1)) if usual is None else usual
        self.usual_miss = np.maximum(usual, self._least_miss)
        # A log with hardly any noise must not let every trifle pass for a term.
        self._bin_cost = self.bin_s * float(self._counted.any(axis=1) @ (1 - (usual / self.usual_miss) ** 2))
        self._usual = friction_sensitivity * self.usual_miss[:, None]
        wander /= self._usual
        norms = np.sqrt(self._block_sums(wander**2)) + 1e-150
        self._wander = wander / np.repeat(norms, np.diff(self._block_starts, append=len(self._firsts)))

    def _block_sums(self, by_bin: Floats) -> Floats:
        return np.add.reduceat(by_bin.sum(axis=-2), self._block_starts, axis=-1)

    def costs(self, replays: Floats) -> Floats:
        """Of each, without most of what a passing change of friction would explain in each block."""
        values = self._softened(self._misses(replays))[0]
        explained = _SQUARE_TAKEN * self._block_sums(values * self._wander) ** 2
        costs: Floats = (self._block_sums(values**2) - explained).sum(axis=-1)
        return costs + self._bin_cost * len(self._firsts)

    def _softened(self, misses: Floats) -> tuple[Floats, Floats]:
        """The values whose squares are the soft L1 loss, and their slopes against the misses."""
        multiples = np.nan_to_num(misses / self._usual, nan=_BLOWN_UP)
        root = np.sqrt(1 + (multiples / _OUTLYING) ** 2)
        share = np.sqrt(2 * self.bin_s / (1 + root))
        return multiples * share, self.bin_s / (share * root * self._usual)

    def products(
        self, base: Actuator, ripple: Ripple, nudges: Sequence[Nudge], wave_nm: float, folds: Indices
    ) -> Iterator[tuple[int, Floats, Floats]]:
        """Of the misfit, its slope along each nudge, and that along each wave, unless their unit is 0.

        Gives, for each stretch of blocks that are in one fold: that fold, all the products, and for each block
        the misfit times each slope, and that slope's square.
        """
        table, replayed, slopes = self._slopes(base, ripple, nudges, wave_nm)
        responses = self._response_rows(base, replayed, slopes * wave_nm) if wave_nm else None
        state, ends = np.zeros((2, len(ripple.waves_nm))), np.r_[self._block_starts, len(self._firsts)]
        for fold, blocks in itertools.groupby(range(self.blocks), folds.__getitem__):
            edges = ends[[*(numbers := list(blocks)), numbers[-1] + 1]]
            for starts in (edges[at : at + _MOST_BLOCKS + 1] for at in range(0, len(numbers), _MOST_BLOCKS)):
                part = table[starts[0] : starts[-1]]
                if responses is not None:
                    part = self._with_waves(part, base, responses, starts[0], state)
                part, wander = part.reshape(-1, part.shape[-1]), self._wander.T[starts[0] : starts[-1]].ravel()
                spans = [slice(*span) for span in itertools.pairwise(2 * (starts - starts[0]))]
                scores, along = np.array([[part[span, 0], wander[span]] @ part[span] for span in spans]).swapaxes(0, 1)
                taken = _SQUARE_TAKEN * along
                gram = part.T @ part - taken.T @ along
                gram[0, 0] += self._bin_cost * (starts[-1] - starts[0])
                squares = np.array([np.einsum("ij,ij->j", part[span], part[span]) for span in spans]) - taken * along
                yield int(fold), gram, np.stack([scores - taken[:, :1] * along, squares], axis=1)[..., 1:]

    def _slopes(
        self, base: Actuator, ripple: Ripple, nudges: Sequence[Nudge], wave_nm: float
    ) -> tuple[Floats, Replayed, Floats]:
        """By bin, then position or torque: the misfit and its slopes. Also the replay, and the slope against a miss."""
        shifts = [
            0.0 if nudge.shape is None else nudge.step * wave_nm * self._shape_torques[nudge.shape] for nudge in nudges
        ]
        own = self._external_torque(ripple)
        torques = [
            own,
            *(own if nudge.shape is None else own + shift for nudge, shift in zip(nudges, shifts, strict=True)),
        ]
        replays = replay_all(
            [base, *(nudge.actuator for nudge in nudges)], self.log, torques, self._state_reset, rough=True
        )
        exact = replays[:1] if self.rough else self.replays([base], ripple)
        values, slopes = self._softened(self._misses(exact)[0])
        table = self._misses(replays)
        table[1:] -= table[0]
        table[1:] *= np.array([1 / nudge.step for nudge in nudges])[:, None, None]
        table[np.isnan(table)] = 0.0
        # Clip the Jacobian's rows near a change between sticking and slipping, where they hold for no finite step.
        sizes = slopes * np.sqrt(np.einsum("ijk,ijk->jk", table[1:], table[1:])) + 1e-300
        slopes *= np.minimum(1.0, _STEEPEST * np.quantile(sizes, 0.9, axis=1, keepdims=True) / sizes)
        table *= slopes
        table[0] = values
        return table.T, Replayed(*exact[0]), slopes

    def _with_waves(self, part: Floats, base: Actuator, responses: Floats, first_bin: int, state: Floats) -> Floats:
        """The waves' slopes are modelled, but for their smooth shapes, which are the part's last columns."""
        own, waves = part.shape[-1] - len(self._shapes.shares), state.shape[1]
        whole = np.zeros((len(part), 2, own + waves))
        rows = responses[first_bin * self._bin_rows : (first_bin + len(part)) * self._bin_rows]
        add_responses(rows, first_bin, vars(base.by_name["inertia"])["kg_m2"], state, whole)
        whole[..., :own], modelled = part[..., :own], whole.reshape(2 * len(part), -1)[:, own:]
        if len(self._shapes.shares):
            exact = part[..., own:].reshape(len(modelled), -1)
            modelled += (exact - modelled @ self._shapes.waves) @ self._shapes.shares
        return whole

    def _response_rows(self, actuator: Actuator, base: Replayed, slopes: Floats) -> Floats:
        log, moved_rad = self.log, np.diff(self.rotor_rad, prepend=self.rotor_rad[0])
        is_held = log.powered & (np.abs(base.torque_nm) < 0.99 * log.commands.cap_nm)
        # Where falling friction takes most of the damping, the shaft hunts, and shows nothing of the ripple.
        friction_nm_s_rad = friction_slope_nm_s_rad(actuator, np.nan_to_num(base.speed_rad_s))
        least_nm_s_rad = -_MOST_DAMPING_LOST * log.commands.kd_nm_s_rad * is_held
        bins = np.minimum(np.arange(len(log.t_s)) // self._bin_rows, len(self._firsts) - 1)
        return np.column_stack(
            [
                np.diff(log.t_s, prepend=log.t_s[0]),
                (self.rotor_rad - moved_rad / 2) % math.tau,
                moved_rad,
                log.commands.kp_nm_rad * is_held,
                log.commands.kd_nm_s_rad * is_held,
                np.maximum(friction_nm_s_rad, least_nm_s_rad),
                np.abs(base.speed_rad_s) > SLIDING_RAD_S,
                np.nan_to_num(
                    1 / (1 + ((self._state_reset[0] - base.position_rad) / self._state_reset[2]) ** 2), nan=1.0
                ),
                bins,
                *(slopes[:, bins] * self._counted * (friction_nm_s_rad >= least_nm_s_rad)),
            ]
        )
