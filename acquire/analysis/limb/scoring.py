"""How the twins, put into the limb's model, predict the runs in which its joints moved together."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acquire.analysis.card import Card
from acquire.analysis.limb.limb import Limb
from acquire.analysis.limb.replay import Applied, replay_limb
from acquire.analysis.run_list import test_names
from acquire.analysis.split import in_role
from acquire.analysis.subject import Subject
from acquire.errors import BadInput
from acquire.evidence.record import HOLDING
from acquire.logs.evidence import log_of
from acquire.review.floor import FULL_REPEATS, by_tape_row, pairwise_mrad
from acquire.review.ledger import Entry, repeats
from acquire.review.sittings import sittings

Json = dict[str, Any]


def limb_tests(cards: Sequence[Card]) -> Iterator[Json]:
    """One for each motion, with its repeats within a sitting."""
    exports = {card.subject.key: card.export for card in cards if card.export and card.fit.solution}
    twins = {key: Applied(it.on_bench.reduced, it.on_bench.twin.torque_scale) for key, it in exports.items()}
    for subject in (card.subject for card in cards):
        led = [it for it in in_role(subject.entries, "limb") if it.record["group"][0]["can_id"] == subject.key[0]]
        for alike in (alike for sitting in sittings(led) for alike in repeats(sitting)):
            head = {"test": test_names(led)[alike[0].label], "simulated": subject.simulated, "reason": None}
            head["can_ids"] = [member["can_id"] for member in alike[0].record["group"]]
            try:
                yield head | _scored(subject, alike, twins)
            except BadInput as error:
                yield head | {"reason": str(error), "model": None, "runs": [it.label for it in alike], "joints": []}


def _scored(lead: Subject, alike: Sequence[Entry], twins: Mapping[tuple[int, bool], Applied]) -> Json:
    if not (groups := list(filter(None, map(lead.whole_group, alike)))):
        raise BadInput("The run of one of its other axes is missing, or cannot be used. See: acquire runs")
    subjects = [lead.rack_mates[entry.record["can_id"]] for entry in groups[0]]
    limb, applied = Limb.of([each.station for each in subjects], lead.folder), [twins.get(it.key) for it in subjects]
    ours, drawn = (
        np.array([_errors_mrad(limb, it, group) for group in groups]) for it in (applied, [None] * len(applied))
    )
    joints = []
    for at, subject in enumerate(subjects):
        pairs_mrad = pairwise_mrad([by_tape_row(group[at].load()) for group in groups])
        error_mrad, floor_mrad = float(ours[:, at].mean()), statistics.median(pairs_mrad) if pairs_mrad else None
        joints.append(
            {
                "can_id": subject.station.can_id,
                "joint": limb.cads[at].joint,
                "held": groups[0][at].record["purpose"] == HOLDING,
                "has_twin": bool(applied[at]),
                "twin_error_mrad": error_mrad,
                "drawn_error_mrad": float(drawn[:, at].mean()),
                "floor_mrad": floor_mrad,
                "floor_stand_in": len(groups) < FULL_REPEATS,
                "floor_multiple": error_mrad / floor_mrad if floor_mrad else None,
            }
        )
    return {"model": limb.path.name, "runs": [it.label for it in alike if lead.whole_group(it)], "joints": joints}


def _errors_mrad(limb: Limb, twins: Sequence[Applied | None], group: Sequence[Entry]) -> list[float]:
    logs = [log_of(entry.load(), entry.label, "held_out") for entry in group]
    replays_rad = replay_limb(limb, twins, logs)
    misses_rad = ((log.position_rad - each)[log.scored] for log, each in zip(logs, replays_rad, strict=True))
    return [1e3 * math.sqrt(np.mean(each**2)) if np.isfinite(each).all() else math.inf for each in misses_rad]
