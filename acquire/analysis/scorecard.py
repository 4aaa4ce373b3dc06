"""From a ledger to the files of a scorecard."""

from collections.abc import Callable

from acquire.analysis.card import TWIN_GRADE, Card, make_card
from acquire.analysis.report.page import report_html
from acquire.analysis.results import Results
from acquire.analysis.split import declared_split, hashes_of, role_of
from acquire.analysis.subject import subjects
from acquire.errors import BadInput
from acquire.plan.rack import Rack
from acquire.review.ledger import Ledger

INDEX, REPORT = "scorecard.json", "report.html"


def write_scorecard(ledger: Ledger, rack: Rack, results: Results, on_progress: Callable[[str], None]) -> list[Card]:
    if not (motors := subjects(ledger, rack)):
        raise BadInput("There is no run here that can be read, so there is nothing to score. See: acquire runs")
    split = declared_split(ledger)
    results.write_json("split.json", split)
    cards = [make_card(subject, on_progress) for subject in motors]
    on_progress("Drawing the report")
    report = report_html(cards, split, ledger.strays)
    for card in cards:
        _write_motor(card, split["digest"], results)
    results.write(REPORT, report.encode(errors="replace"))
    results.finish(
        {
            "split_digest": split["digest"],
            "twin_grade": TWIN_GRADE,
            "stations": [card.as_json() for card in cards],
            "left_out": [
                {key: run[key] for key in ("name", "can_id", "reason")} for run in split["runs"] if run["reason"]
            ],
        }
    )
    return cards


def _write_motor(card: Card, split_digest: str, results: Results) -> None:
    fitted = [entry for entry in card.subject.entries if role_of(entry) in ("train", "stop", "backlash")]
    filmed = [sighting.recording for mount in card.mounts[:1] for sighting, _ in mount.seen]
    identified = card.identity | {
        "terms": {name: term.as_json() for name, term in card.terms.items()},
        "twin": card.fit.actuator and card.fit.actuator.as_json() | {"covariance": card.fit.covariance()},
        "runs": [hashes_of(entry) for entry in fitted],
        "recordings": [hashes_of(each) for each in {one.label: one for one in filmed}.values()],
        "split_digest": split_digest,
        "notes": card.notes,
    }
    results.write_json(f"identified/{card.subject.stem}.json", identified)
    for model in card.models.values():
        if model.twin and (name := card.scene_file(model)):
            results.write(name, model.twin.scene(f"can{card.subject.station.can_id}").text.encode())
