"""The replay error of one training log, and how it changes with each parameter."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from acquire.backends.replay import Replayed, replay, state_resets
from acquire.data.log import Log
from acquire.identify.ripple_map import (
    SLIDING_RAD_S,
    SmoothShapes,
    add_responses,
    friction_slope_nm_s_rad,
    mean_ripple_nm,
)
from acquire.model.actuator import Actuator
from acquire.model.terms.ripple import Ripple
from acquire.plan.tape import Floats

BLOCK_S = 1.0
_BIN_S = 0.005  # Rows are averaged over this time, since no mechanics are faster.
_OUTLYING = 2.0  # Multiples of the log's usual error, beyond which an error counts in proportion, and not squared.
_STEEPEST = 3.0  # Multiples of the slopes' 90th percentile.
_AROUND_S = 0.15
_WANDER_TAKEN = 0.6  # Not all of it, since the level of friction is to be fitted too.
_RESET_NOISES = 4.0  # Multiples of the measured position's noise.
_MOST_DAMPING_LOST = 0.7
_BLOWN_UP = 1e3


class Point(NamedTuple):
    actuator: Actuator  # Without its ripple.
    ripple: Ripple


class Residual:
    """Position and torque, each in multiples of its usual error in this log, and each second counting as one."""

    def __init__(self, log: Log, shapes: SmoothShapes) -> None:
        self.log, self._shapes, known = log, shapes, np.isfinite(log.position_rad)
        self._angle_rad = np.interp(log.t_s, log.t_s[known], log.position_rad[known])
        self.rotor_rad = self._angle_rad / log.controller.output_per_rotor
        self._measured = np.nan_to_num([log.position_rad, log.torque_nm])
        rows_per_bin = max(1, round(_BIN_S * log.rate_hz))
        self.bin_s = rows_per_bin / log.rate_hz
        self._bins = np.arange(len(log.t_s)) // rows_per_bin
        self._firsts = np.arange(0, len(log.t_s), rows_per_bin)
        self._shares = log.scored / rows_per_bin
        self._logged = np.array([[1.0], [log.has_torque]])
        self._usual = self._wander = np.ones((2, len(self._firsts)))
        self.usual_miss = np.ones(2)  # In rad and in N·m.
        self._state_reset = np.full((4, len(log.t_s)), np.nan)
        # For white noise, the median third difference is 3 σ.
        noise_rad = max(np.median(np.abs(np.diff(self._angle_rad, 3))) / 3, log.controller.position_step_rad / 3)
        self._state_reset[2], self._state_reset[3] = (
            _RESET_NOISES * noise_rad,
            _RESET_NOISES * noise_rad * log.rate_hz / math.sqrt(2),
        )
        self.rough = True  # Whether even the residual itself is worked out in long steps.
        self.blocks = max(1, round(log.duration_s / BLOCK_S))

    def cut_into_pieces(self, piece_s: float) -> None:
        """Multiple shooting: this often, the twin's shaft is reset to where the real one was, at its speed."""
        rows = np.flatnonzero(self.log.scored)
        rows = rows[1:][np.diff(self.log.t_s[rows] // piece_s) > 0]
        self._state_reset[:2] = state_resets(self.log)[:2]
        self._state_reset[:2, rows] = self.log.position_rad[rows], self.log.speed_rad_s[rows]
        self._state_reset[0, np.isnan(self._state_reset[1])] = np.nan

    def external_torque(self, ripple: Ripple) -> Floats:
        """The ripple, as `Rows.external_torque`."""
        before_rad = np.r_[self._angle_rad[0], self._angle_rad[:-1]]
        stiffness_nm_rad = self._shapes.stiffness_nm_rad(ripple, self.rotor_rad)
        return np.array([-mean_ripple_nm(ripple, self.rotor_rad), before_rad, stiffness_nm_rad])

    def replay(self, actuator: Actuator, external_torque: Floats, *, rough: bool = False) -> Replayed:
        return replay(
            actuator,
            self.log,
            external_torque=external_torque,
            state_reset=self._state_reset,
            rough=rough or self.rough,
        )

    def misses(self, replayed: Replayed) -> Floats:
        """Twin less real, in rad and in N·m, by bin."""
        return self.binned((np.array(replayed[:2]) - self._measured) * self._logged)

    def binned(self, values: Floats) -> Floats:
        return np.add.reduceat(values * self._shares, self._firsts, axis=-1)

    def weigh_by(self, replayed: Replayed, with_more_friction: Replayed, usual: Floats | None = None) -> None:
        """Where a little more friction changes much, as in stick-slip, no twin can be right, and errors count less."""
        misses = np.nan_to_num(self.misses(replayed))
        wander = np.nan_to_num(self.misses(with_more_friction)) - misses
        changes = scipy.ndimage.uniform_filter1d(wander[0] ** 2, max(1, round(_AROUND_S / self.bin_s))).clip(0.0)
        friction_sensitivity = np.sqrt(1 + changes / (2 * np.median(changes) + 0.01 * changes.mean() + 1e-300))
        usual = np.sqrt(np.mean((misses / friction_sensitivity) ** 2, axis=1)) if usual is None else usual
        self.usual_miss = np.maximum(usual, [self.log.controller.position_step_rad / 4, 1e-6])
        self._usual = friction_sensitivity * self.usual_miss[:, None]
        self._wander = wander / self._usual

    def _steadied(self, tables: Iterable[Floats]) -> Iterator[Floats]:
        """Take out of each block most of what a passing change of friction would explain."""
        for table, wander in zip(tables, self._by_block(self._wander.T), strict=True):
            yield table - wander * (_WANDER_TAKEN / (np.sum(wander**2) + 1e-300)) @ (wander.T @ table)

    def _by_block(self, by_bin: Floats) -> list[Floats]:
        return [block.reshape(2 * len(block), -1) for block in np.array_split(by_bin, self.blocks)]

    def cost(self, replayed: Replayed) -> float:
        blocks = self._steadied(self._by_block(self._softened(self.misses(replayed))[0].T))
        return float(sum(np.vdot(block, block) for block in blocks))

    def _softened(self, misses: Floats) -> tuple[Floats, Floats]:
        """The values whose squares are the soft L1 loss, and their slopes against the misses."""
        multiples = np.nan_to_num(misses / self._usual, nan=_BLOWN_UP)
        root = np.sqrt(1 + (multiples / _OUTLYING) ** 2)
        share = np.sqrt(2 * self.bin_s / (1 + root))
        return multiples * share, self.bin_s / (share * root * self._usual)

    def tables(self, base: Point, stepped: Sequence[tuple[Point, float]], wave_nm: float | None) -> Iterator[Floats]:
        """For each block: the residual, its slope toward each `stepped` point, and toward each wave.

        The last of the points are those of the waves' smooth shapes.
        """
        external_torque = self.external_torque(base.ripple)
        replayed = self.replay(base.actuator, external_torque)
        misses = self.misses(replayed)
        values, slopes = self._softened(misses)
        if not self.rough:
            misses = self.misses(self.replay(base.actuator, external_torque, rough=True))
        columns = [values]
        for (actuator, ripple), step in stepped:
            other = self.replay(
                actuator, external_torque if ripple is base.ripple else self.external_torque(ripple), rough=True
            )
            columns.append(np.nan_to_num(self.misses(other) - misses) * (slopes / step))
        table = np.transpose(columns)  # By bin, then position or torque, then column.
        # Clip the Jacobian's rows near a change between sticking and slipping, where they hold for no finite step.
        sizes = np.linalg.norm(table[:, :, 1:], axis=2, keepdims=True) + 1e-300
        flattened = np.minimum(1.0, _STEEPEST * np.quantile(sizes, 0.9, axis=0) / sizes)
        table[:, :, 1:] *= flattened
        slopes *= flattened[:, :, 0].T
        blocks = self._by_block(table)
        return self._steadied(self._with_waves(blocks, base, replayed, slopes * wave_nm) if wave_nm else blocks)

    def _with_waves(self, blocks: list[Floats], base: Point, replayed: Replayed, slopes: Floats) -> Iterator[Floats]:
        rows, state = self._response_rows(base.actuator, replayed, slopes), np.zeros((2, len(base.ripple.waves_nm)))
        inertia_kg_m2, first = vars(base.actuator.by_name["inertia"])["kg_m2"], 0
        for block in blocks:
            by_bin = np.zeros((len(block) // 2, *state.shape))
            within = rows[slice(*np.searchsorted(self._bins, [first, first + len(by_bin)]))]
            add_responses(within, first, inertia_kg_m2, state, by_bin)
            own, exact = np.hsplit(block, [block.shape[1] - len(self._shapes.shares)])
            modelled, first = by_bin.reshape(len(block), -1), first + len(by_bin)
            yield np.hstack([own, modelled + (exact - modelled @ self._shapes.waves) @ self._shapes.shares])

    def _response_rows(self, actuator: Actuator, base: Replayed, slopes: Floats) -> Floats:
        log, moved_rad = self.log, np.diff(self.rotor_rad, prepend=self.rotor_rad[0])
        is_held = log.powered & (np.abs(base.torque_nm) < 0.99 * log.commands.cap_nm)
        # Where falling friction takes most of the damping, the shaft hunts, and shows nothing of the ripple.
        friction_nm_s_rad = friction_slope_nm_s_rad(actuator, np.nan_to_num(base.speed_rad_s))
        least_nm_s_rad = -_MOST_DAMPING_LOST * log.commands.kd_nm_s_rad * is_held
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
                self._bins,
                *(slopes[:, self._bins] * self._logged * self._shares * (friction_nm_s_rad >= least_nm_s_rad)),
            ]
        )
