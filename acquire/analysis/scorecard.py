"""From a ledger to the files of a scorecard."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from acquire.analysis.against import against
from acquire.analysis.card import Card, make_card
from acquire.analysis.fit.identify import Fit
from acquire.analysis.former import INDEX, Former, read_former
from acquire.analysis.history import keep_rounds, write_history
from acquire.analysis.report.page import report_html
from acquire.analysis.results import Results
from acquire.analysis.split import declared_split
from acquire.analysis.subject import subjects
from acquire.analysis.verdict import TWIN_GRADE
from acquire.errors import BadInput
from acquire.plan.rack import Rack
from acquire.review.ledger import Ledger

REPORT = "report.html"
Formers = Mapping[tuple[int, bool], Former]


class Scored(NamedTuple):
    card: Card
    against: dict[str, Any] | None
    history: list[dict[str, Any]]

    @property
    def headline(self) -> dict[str, Any]:
        return self.card.headline | {"against": self.against, "history": self.history}


def write_scorecard(
    ledger: Ledger,
    rack: Rack,
    results: Results,
    on_progress: Callable[[str], None],
    old: Formers | None = None,
    earlier: Mapping[tuple[int, bool], Sequence[Fit]] | None = None,
) -> list[Scored]:
    """Each motor's history goes on from the scorecard that this replaces, and from the `old` one."""
    if not (motors := subjects(ledger, rack)):
        raise BadInput("There is no run here that can be read, so there is nothing to score. See: acquire runs")
    if old is not None and not any(subject.key in old for subject in motors):
        have = ", ".join(f"CAN {can_id}{' (simulated)' if simulated else ''}" for can_id, simulated in old)
        raise BadInput(f"The old scorecard has {have}, and this evidence has none of those. Check --against.")
    split, replaced, kept = declared_split(ledger), _replaced(results), keep_rounds(results)
    results.write_json("split.json", split)
    scored = []
    for subject in motors:
        fits, former = (earlier or {}).get(subject.key, ()), (old or {}).get(subject.key)
        if old is not None and not former:
            subject.notes.append("The old scorecard does not have this motor.")
        card = make_card(subject, on_progress, fits)
        _write_motor(card, split["digest"], results)
        before = [each for each in (replaced.get(subject.key), former) if each]
        history = write_history(card, kept.get(subject.stem, ()), before, fits, split["digest"], results)
        scored.append(Scored(card, against(card, former) if former else None, history))
    on_progress("Drawing the report")
    page = report_html([each.card for each in scored], [each.headline for each in scored], split, ledger.strays)
    results.write(REPORT, page.encode(errors="replace"))
    results.finish(
        {
            "split_digest": split["digest"],
            "twin_grade": TWIN_GRADE,
            "stations": [each.headline | each.card.as_json() for each in scored],
            "left_out": [
                {key: run[key] for key in ("name", "can_id", "reason")} for run in split["runs"] if run["reason"]
            ],
        }
    )
    return scored


def _replaced(results: Results) -> Formers:
    """For a scorecard that has no `rounds`."""
    with contextlib.suppress(BadInput):
        return read_former(results.folder / INDEX)
    return {}


def _write_motor(card: Card, split_digest: str, results: Results) -> None:
    results.write_json(
        f"identified/{card.subject.stem}.json", card.identified(card.fit) | {"split_digest": split_digest}
    )
    for model in card.models.values():
        if model.twin and (name := card.scene_file(model)):
            results.write(name, model.twin.scene(f"can{card.subject.station.can_id}").text.encode())
