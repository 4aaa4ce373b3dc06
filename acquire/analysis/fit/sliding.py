"""One linear fit to the plateaus: torque = Coulomb + viscous + gravity + ripple + inertia × acceleration."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from acquire.analysis.bootstrap import residual_resamples
from acquire.analysis.fit.plateaus import Plateau
from acquire.analysis.terms import Estimate
from acquire.analysis.twin.scene import Mechanics
from acquire.plan.tape import Floats

COULOMB, VISCOUS, GRAVITY_SIN, GRAVITY_COS, FIRST_RIPPLE = range(5)
_BLOCK_S = (1.25, 2.5)  # Friction wanders over about half a second. The longer, if there is enough of them.
_ENOUGH_BLOCKS = 8


@dataclass(frozen=True)
class SlidingModel:
    """`cycles_per_turn` are the ripple's, to 2π rad of the output."""

    cycles_per_turn: tuple[float, ...] = ()
    inertia_kg_m2: float = 0.0
    stretch: float = 1.0


@dataclass(frozen=True, eq=False)
class SlidingFit:
    model: SlidingModel
    values: Floats
    resamples: Floats
    dof: float
    per_inertia: Floats  # How each value would change with the inertia.

    def estimate(self, quantity: Callable[[Floats], float], inertia_sd: float) -> Estimate:
        """Of a function of the values. Taken as linear, so that the size of a vector near zero does not look sure."""
        value, small = quantity(self.values), 1e-3
        moves = [(quantity(self.values + small * (each - self.values)) - value) / small for each in self.resamples]
        by_inertia = quantity(self.values + self.per_inertia * inertia_sd) - value
        return Estimate(value, float(np.std(moves)), self.dof).widened(by_inertia)

    def mechanics(self, inertia_kg_m2: float) -> Mechanics:
        """The best fit for this inertia, with nothing refused."""
        values = self.values + self.per_inertia * (inertia_kg_m2 - self.model.inertia_kg_m2)
        pairs = zip(self.model.cycles_per_turn, values[FIRST_RIPPLE:].reshape(-1, 2), strict=True)
        return Mechanics(
            inertia_kg_m2=inertia_kg_m2,
            gravity_nm=gravity_nm(values),
            gravity_bottom_rad=gravity_bottom_rad(values),
            coulomb_nm=max(0.0, values[COULOMB]),
            viscous_nm_s_rad=max(0.0, values[VISCOUS]),
            ripple=tuple((cycles, math.hypot(sin, cos), math.atan2(cos, sin)) for cycles, (sin, cos) in pairs),
        )


def gravity_nm(values: Floats) -> float:
    return math.hypot(values[GRAVITY_SIN], values[GRAVITY_COS])


def gravity_bottom_rad(values: Floats) -> float:
    return math.atan2(-values[GRAVITY_COS], values[GRAVITY_SIN])


def ripple_rms_nm(values: Floats) -> float:
    return math.sqrt((values[FIRST_RIPPLE:] ** 2).sum() / 2)


def waves(angle_rad: Floats, cycles_per_turn: Sequence[float] | Floats) -> Floats:
    """A sine and a cosine for each, side by side."""
    phase_rad = np.outer(angle_rad, cycles_per_turn)
    return np.dstack([np.sin(phase_rad), np.cos(phase_rad)]).reshape(len(angle_rad), -1)


def equations(plateau: Plateau, model: SlidingModel) -> tuple[Floats, Floats]:
    """The columns, with the commanded speed, and the torque that they must explain. All pass the same filter."""
    signals = plateau.signals
    friction = np.broadcast_to([np.sign(plateau.cmd_rad_s), plateau.cmd_rad_s], (len(signals), 2))
    columns = np.hstack(
        [friction, signals.smooth(waves(signals.angle_rad, (1, *model.cycles_per_turn)), model.stretch)]
    )
    torque_nm = signals.smooth(signals.torque_nm, model.stretch)
    return columns, torque_nm - model.inertia_kg_m2 * signals.accel_rad_s2(model.stretch)


def fit_sliding(plateaus: Sequence[Plateau], model: SlidingModel, *, resample: bool = True) -> SlidingFit:
    """The measured speed answers to the very friction that is being fitted, so the command is its instrument."""
    instruments, torque_nm = map(np.concatenate, zip(*(equations(each, model) for each in plateaus), strict=True))
    weights = np.concatenate([each.weights(model.stretch) for each in plateaus])
    accel_rad_s2 = np.concatenate([each.signals.accel_rad_s2(model.stretch) for each in plateaus])
    columns = instruments.copy()
    columns[:, VISCOUS] = np.concatenate([each.signals.speed_rad_s(model.stretch) for each in plateaus])
    if not has_several_speeds(plateaus):
        instruments[:, VISCOUS] = columns[:, VISCOUS] = 0.0
    kept = weights > 0
    weighted = instruments[kept].T * weights[kept]
    influence = np.linalg.pinv(weighted @ columns[kept], rcond=1e-12) @ weighted
    values = influence @ torque_nm[kept]
    moves, dof = np.zeros((1, len(values))), 0.0
    if resample:
        # Friction errs along the motion, so its errors are drawn as seen in that direction.
        along = instruments[kept, COULOMB]
        residuals_nm = (torque_nm[kept] - columns[kept] @ values) * along
        block_rows = round(np.clip(weights.sum() / _ENOUGH_BLOCKS, *_BLOCK_S) / weights[kept].mean())
        moves, dof = residual_resamples(influence * along, residuals_nm, block_rows, FIRST_RIPPLE)
    return SlidingFit(model, values, values + moves, dof, -influence @ accel_rad_s2[kept])


def has_several_speeds(plateaus: Sequence[Plateau]) -> bool:
    speeds_rad_s = [abs(each.cmd_rad_s) for each in plateaus]
    return max(speeds_rad_s) >= 1.5 * min(speeds_rad_s)
