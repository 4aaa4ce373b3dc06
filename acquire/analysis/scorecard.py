"""From a ledger to the files of a scorecard."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from acquire.analysis.against import against
from acquire.analysis.card import Card, make_card
from acquire.analysis.checks import Advice, Check, checked
from acquire.analysis.curves.saved import curves_file, curves_of
from acquire.analysis.fit.identify import Fit
from acquire.analysis.former import INDEX, Former, read_former
from acquire.analysis.history import keep_rounds, write_history
from acquire.analysis.imported_card import ImportedCard, make_imported_card
from acquire.analysis.limb.scoring import limb_tests
from acquire.analysis.report.page import report_html
from acquire.analysis.results import Results, stamped
from acquire.analysis.robot.export import logs_file
from acquire.analysis.robot.saved_logs import packed
from acquire.analysis.split import declared_split
from acquire.analysis.subject import subjects
from acquire.analysis.verdict import TWIN_GRADE
from acquire.errors import BadInput
from acquire.evidence.record import encoded, jsonable
from acquire.plan.rack import Rack
from acquire.review.ledger import Entry, Ledger

REPORT = "report.html"
Formers = Mapping[tuple[int, bool], Former]


class Scored(NamedTuple):
    card: Card
    headline: dict[str, Any]


class Imported(NamedTuple):
    card: ImportedCard
    headline: dict[str, Any]


class Scorecard(NamedTuple):
    scored: list[Scored]
    imported: list[Imported]
    limbs: list[dict[str, Any]]


def write_scorecard(
    ledger: Ledger,
    rack: Rack,
    results: Results,
    on_progress: Callable[[str], None],
    old: Formers | None = None,
    earlier: Mapping[tuple[int, bool], Sequence[Fit]] | None = None,
) -> Scorecard:
    """Each motor's history goes on from the scorecard that this replaces, and from the `old` one."""
    if not (motors := subjects(ledger, rack)) and not ledger.imported:
        raise BadInput("There is no run here that can be read, so there is nothing to score. See: acquire runs")
    if old is not None and not (old and motors):
        raise BadInput("--against compares guarded runs, and one side has only imported logs. Leave it out.")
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
        _write_motor(card, card.identified(card.fit), split["digest"], results)
        before = [each for each in (replaced.get(subject.key), former) if each]
        history = write_history(card, kept.get(subject.stem, ()), before, fits, split["digest"], results)
        more = {"against": against(card, former) if former else None, "history": history}
        scored.append(Scored(card, _with_checks(card, card.headline | more, ledger)))
    imported = []
    for name, entries in ledger.by_motor().items():
        each = make_imported_card(name, entries, on_progress)
        _write_motor(each, each.identified(), split["digest"], results)
        imported.append(Imported(each, _with_checks(each, each.headline, ledger)))
    every: list[Scored | Imported] = [*scored, *imported]
    index = {
        "split_digest": split["digest"],
        "twin_grade": TWIN_GRADE,
        "stations": [head | card.as_json() for card, head in every],
        "limbs": (limbs := list(limb_tests([each.card for each in scored]))),
        "left_out": [{key: run[key] for key in ("name", "can_id", "reason")} for run in split["runs"] if run["reason"]],
        "passed_over": [stray.message for stray in ledger.strays],
    }
    on_progress("Drawing the report")
    results.write(REPORT, report_html(results.files | {INDEX: encoded(stamped(index))}).encode(errors="replace"))
    results.finish(index)
    return Scorecard(scored, imported, limbs)


def _with_checks(card: Card | ImportedCard, headline: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    own = {entry.files.json for entry in card.entries}
    films = [entry for entry in ledger.entries if entry.damage and not entry.is_run]
    advice = Advice(
        damaged=[it.label for it in (*card.entries, *films) if it.damage and own & {it.files.json, _filmed_run(it)}],
        unowned=[entry.label for entry in films if not _filmed_run(entry)],
        untrained=None if card.fit.solution else Check("not_run", *card.why_untrained),
        test=card.how_to_run if isinstance(card, Card) else None,
    )
    terms = {name: term.as_json() for name, term in card.terms.items()}
    return headline | {"stem": card.scoring.stem} | checked(headline, terms, advice)


def _filmed_run(entry: Entry) -> Path | None:
    return entry.files.folder / entry.record["run"] if entry.record.get("run") else None


def _replaced(results: Results) -> Formers:
    """For a scorecard that has no `rounds`."""
    with contextlib.suppress(BadInput):
        return read_former(results.folder / INDEX)
    return {}


def _write_motor(card: Card | ImportedCard, identified: dict[str, Any], split_digest: str, results: Results) -> None:
    scoring, export = card.scoring, None
    if card.export:
        results.write(logs_file(scoring.stem), logs := packed(scoring.logs.values()))
        export = card.export.as_json(scoring, logs)
        for name, text in scoring.scenes(scoring.stem.removesuffix("_simulated"), card.export.on_bench.arm).items():
            results.write(name, text.encode())
    more = {"gate": card.headline["gate"], "export": export, "split_digest": split_digest}
    results.write_json(f"identified/{scoring.stem}.json", identified | more)
    curves = json.dumps(jsonable(stamped(curves_of(card))), separators=(",", ":"))
    results.write(curves_file(scoring.stem), curves.encode())
