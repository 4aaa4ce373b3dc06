"""From a ledger to the files of a scorecard."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from acquire.data.dataset import Dataset, datasets, label_of
from acquire.data.split import declared_split
from acquire.errors import BadInput
from acquire.identify.fit import FreshFit
from acquire.judge.gate import TWIN_GRADE
from acquire.judge.limb import limb_tests
from acquire.plan.rack import Rack
from acquire.review.ledger import Ledger
from acquire.review.results import Results
from acquire.scorecard.holdings import Holdings
from acquire.scorecard.motor import Past, Scored, score_motor
from acquire.scorecard.names import INDEX, REPORT, SPLIT
from acquire.scorecard.progress import side_by_side
from acquire.scorecard.result import Index
from acquire.scorecard.saved import SavedScorecard, read_scorecard
from acquire.scorecard.stages import Tell
from acquire.twin.schema import MotorKey, SavedTwin

_NOT_DRAWN = b"""<!doctype html>
<title>Twin scorecard</title>
<p>The twins are saved, but this report was not drawn. Run <code>acquire scorecard</code> again.</p>
"""


class Scorecard(NamedTuple):
    listed: Index
    twins: dict[MotorKey, SavedTwin]


def check_folder(results: Results, ledger: Ledger, rack: Rack, to_come: Iterable[MotorKey]) -> None:
    """Refuse unless the folder can take the scorecard of this evidence, and of these motors' runs to come."""
    Holdings(results, {*(dataset.key for dataset in datasets(ledger, rack)), *to_come})


def write_scorecard(
    ledger: Ledger,
    rack: Rack,
    results: Results,
    tell: Tell,
    against: Path | None = None,
    fits: Mapping[MotorKey, Sequence[FreshFit]] | None = None,
) -> Scorecard:
    """Each motor's history goes on from the scorecard that this replaces, and from the one to compare `against`."""
    if not (motors := {dataset.key: dataset for dataset in datasets(ledger, rack)}):
        raise BadInput("There is no run here that can be read, so there is nothing to score. See: acquire runs")
    old, replaced = _to_compare_with(against, motors) if against else {}, {}
    holdings, split = Holdings(results, motors), declared_split(ledger)
    with contextlib.suppress(BadInput):  # Its rounds may be in no history, if it is of a release that kept none.
        replaced = read_scorecard(results.folder / INDEX, motors)
    results.write_json(SPLIT, split)

    def scored(dataset: Dataset, tell: Tell) -> Scored:
        key = dataset.key
        rounds = [found for saved in (replaced, old) if key in saved for found in saved[key].rounds]
        past = Past([*holdings.histories.get(key, ()), *rounds], old.get(key), (fits or {}).get(key, ()))
        return score_motor(dataset, holdings.stem(key), split["digest"], past, tell)

    found = side_by_side(scored, list(motors.values()), tell)
    results.files |= {name: content for motor in found for name, content in motor.files.items()}
    twins, stations = {motor.twin.key: motor.twin for motor in found}, [motor.result for motor in found]
    trained = {key: twin for key, twin in twins.items() if twin.is_trained}
    index = Index(
        split_digest=split["digest"],
        twin_grade=TWIN_GRADE,
        stations=stations,
        kept=holdings.keep_others([dict(result) for result in stations]),
        limbs=list(limb_tests(list(motors.values()), trained, {result.key: result.floor for result in stations})),
        left_out=[{key: run[key] for key in ("name", "can_id", "reason")} for run in split["runs"] if run["reason"]],
        passed_over=[stray.message for stray in ledger.strays],
    )
    results.write(REPORT, _NOT_DRAWN)
    results.finish(index.model_dump())  # So that the twins are safe whatever becomes of the report.
    return Scorecard(index, twins)


def _to_compare_with(path: Path, motors: Mapping[MotorKey, Dataset]) -> dict[MotorKey, SavedScorecard]:
    if not (old := read_scorecard(path, motors)).keys() & motors:
        have = ", ".join(label_of(key) + (" (simulated)" if key[1] else "") for key in old) or "no motor"
        raise BadInput(f"The old scorecard has {have}, and this evidence has none of those. Check --against.")
    for key in motors.keys() - old:
        motors[key].notes.append("The old scorecard does not have this motor.")
    return old
