"""Which harmonics of the rotor's angle the ripple has. Only training runs have a say."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from acquire.analysis.fit.plateaus import Plateau, travel_rad
from acquire.analysis.fit.sliding import FIRST_RIPPLE, SlidingModel, equations, fit_sliding
from acquire.plan.tape import Floats

HIGHEST_ORDERS = (32, 64, 128)
_ROWS_PER_CYCLE = 4
_MOST_HARMONICS = 8
_LEAST_CYCLES = 1.0  # Within the travel. Any slower wave is gravity's business.
_LOWEST_COGGING, _CLEAR_CYCLES = 6, 1.3  # No motor cogs less often in a turn. Fewer cycles can pass for gravity.
_ANGLE_BINS = 32
_LEAST_OWN_SHARE = 0.2  # Of a harmonic's power, what those already chosen must not be able to mimic.
_LEAST_SIGMAS = 4.0
_LEAST_GAIN = 0.02  # Of the squared error on the runs left out.


def unaliased(plateaus: Sequence[Plateau], cycles_per_turn: float) -> list[Plateau]:
    return [
        each
        for each in plateaus
        if abs(each.cmd_rad_s) * cycles_per_turn / math.tau * _ROWS_PER_CYCLE * each.signals.step_s <= 1
    ]


def bumpiness_nm(plateaus: Sequence[Plateau], output_per_rotor: float, inertia_kg_m2: float) -> float | None:
    """The RMS of what varies with the angle and is not gravity. None if the travel is long enough to tell them apart.

    Part of a cogging cycle looks like a slope, and there may be about as much of that as of what can be seen.
    """
    if _LOWEST_COGGING * travel_rad(plateaus) / output_per_rotor >= _CLEAR_CYCLES * math.tau:
        return None
    model = SlidingModel((), inertia_kg_m2)
    columns, torque_nm = map(np.concatenate, zip(*(equations(each, model) for each in plateaus), strict=True))
    weights = np.concatenate([each.weights(model.stretch) for each in plateaus])
    angle_rad = np.concatenate([each.signals.angle_rad for each in plateaus])
    rest_nm = torque_nm - columns @ fit_sliding(plateaus, model, resample=False).values
    sums, times_s = (np.histogram(angle_rad, _ANGLE_BINS, weights=each)[0] for each in (weights * rest_nm, weights))
    return math.sqrt((sums**2 / np.maximum(times_s, 1e-300)).sum() / times_s.sum())


def choose_orders(plateaus: Sequence[Plateau], output_per_rotor: float, inertia_kg_m2: float) -> tuple[list[int], int]:
    """The orders, and the highest that was allowed."""
    lowest = math.ceil(_LEAST_CYCLES * math.tau * output_per_rotor / travel_rad(plateaus))
    orders: list[int] = []
    allowed = HIGHEST_ORDERS[0]
    for highest in HIGHEST_ORDERS:
        slow = unaliased(plateaus, highest / output_per_rotor)
        candidates = np.arange(lowest, highest + 1)
        if not slow or not len(candidates):
            continue
        grams = _grams(slow, SlidingModel(tuple(candidates / output_per_rotor), inertia_kg_m2))
        before = int((candidates <= allowed).sum())
        if highest == allowed or _gains(grams, len(candidates), before):
            allowed, orders = highest, candidates[_pursue(grams.sum(axis=0), len(candidates))].tolist()
            orders = _significant(orders, slow, SlidingModel((), inertia_kg_m2), output_per_rotor)
    return sorted(orders), allowed


def _grams(plateaus: Sequence[Plateau], model: SlidingModel) -> Floats:
    """For each run, the products of all columns, with the torque last."""
    grams: dict[int, Floats] = {}
    for plateau in plateaus:
        table = np.column_stack(equations(plateau, model))
        grams[plateau.run] = grams.get(plateau.run, 0.0) + (table.T * plateau.weights(model.stretch)) @ table
    return np.array(list(grams.values()))


def _columns(chosen: Sequence[int]) -> list[int]:
    return [*range(FIRST_RIPPLE), *(FIRST_RIPPLE + 2 * index + part for index in chosen for part in (0, 1))]


def _best_addition(gram: Floats, chosen: Sequence[int], count: int) -> int | None:
    columns = _columns(chosen)
    rest = gram - gram[:, columns] @ np.linalg.pinv(gram[np.ix_(columns, columns)], rcond=1e-12) @ gram[columns]
    gains = np.zeros(count)
    for index in range(count):
        pair = slice(FIRST_RIPPLE + 2 * index, FIRST_RIPPLE + 2 * index + 2)
        if np.linalg.eigvalsh(rest[pair, pair])[0] > _LEAST_OWN_SHARE * np.trace(gram[pair, pair]) / 2:
            gains[index] = rest[-1, pair] @ np.linalg.solve(rest[pair, pair], rest[-1, pair])
    return int(gains.argmax()) if gains.any() else None


def _pursue(gram: Floats, count: int) -> list[int]:
    """One harmonic at a time. Over a short travel neighbours look alike, so earlier choices are made again."""
    chosen: list[int] = []
    while len(chosen) < _MOST_HARMONICS and (added := _best_addition(gram, chosen, count)) is not None:
        chosen.append(added)
        for place, was in enumerate(chosen[:-1]):
            better = _best_addition(gram, chosen[:place] + chosen[place + 1 :], count)
            chosen[place] = was if better is None else better
    return chosen


def _gains(grams: Floats, more: int, fewer: int) -> bool:
    return _left_out_error(grams, more) < (1 - _LEAST_GAIN) * _left_out_error(grams, fewer)


def _left_out_error(grams: Floats, count: int) -> float:
    """With one run there is none to leave out, and so nothing can show a gain."""
    error = 0.0
    for left_out in grams if len(grams) > 1 else ():
        others = grams.sum(axis=0) - left_out
        columns = _columns(_pursue(others, count))
        values = np.linalg.lstsq(others[np.ix_(columns, columns)], others[columns, -1])[0]
        # Friction and gravity are fitted afresh: it is the ripple alone that must carry over.
        mix = np.zeros(len(left_out))
        mix[columns[FIRST_RIPPLE:]], mix[-1] = -values[FIRST_RIPPLE:], 1.0
        base = slice(FIRST_RIPPLE)
        mix[base] = -np.linalg.lstsq(left_out[base, base], left_out[base] @ mix)[0]
        error += float(mix @ left_out @ mix)
    return error


def _significant(orders: list[int], plateaus: Sequence[Plateau], model: SlidingModel, per_rotor: float) -> list[int]:
    while orders:
        fit = fit_sliding(plateaus, dataclasses.replace(model, cycles_per_turn=tuple(np.divide(orders, per_rotor))))
        amplitudes_nm = np.hypot(*fit.values[FIRST_RIPPLE:].reshape(-1, 2).T)
        sds_nm = np.sqrt(fit.resamples.var(axis=0)[FIRST_RIPPLE:].reshape(-1, 2).mean(axis=1))
        if (strong := amplitudes_nm > _LEAST_SIGMAS * sds_nm).all():
            break
        orders = [order for order, keep in zip(orders, strong, strict=True) if keep]
    return orders
