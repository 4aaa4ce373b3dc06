"""From a ledger to the files of a scorecard."""

import contextlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from acquire.analysis.against import against
from acquire.analysis.card import Card, make_card
from acquire.analysis.checks import Advice, Check, checked
from acquire.analysis.curves.saved import curves_file, curves_of
from acquire.analysis.fit.identify import Fit
from acquire.analysis.former import INDEX, Former, read_former
from acquire.analysis.history import continued, write_rounds
from acquire.analysis.holdings import REPORT, SPLIT, Holdings, identified_file
from acquire.analysis.imported_card import ImportedCard, imported_stem, make_imported_card
from acquire.analysis.limb.scoring import limb_tests
from acquire.analysis.report.page import NOT_DRAWN, chart_library, report_html
from acquire.analysis.results import Results, stamped
from acquire.analysis.robot.export import logs_file
from acquire.analysis.robot.saved_logs import packed
from acquire.analysis.split import declared_split
from acquire.analysis.subject import subjects
from acquire.analysis.verdict import TWIN_GRADE
from acquire.errors import AcquireError, BadInput
from acquire.evidence.record import jsonable
from acquire.plan.rack import Rack
from acquire.review.ledger import Entry, Ledger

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
    kept: list[dict[str, Any]]  # The motors that the folder held, and that this evidence has not.
    has_charts: bool


def check_folder(results: Results, ledger: Ledger, rack: Rack, to_come: Iterable[tuple[int, bool]] = ()) -> Holdings:
    """Refuse unless the folder can take the scorecard of this evidence, and of these motors' runs to come."""
    keys = {*(subject.key for subject in subjects(ledger, rack)), *to_come}
    return Holdings(results, keys, [imported_stem(name) for name in ledger.by_motor()])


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
    holdings, split, replaced = check_folder(results, ledger, rack), declared_split(ledger), _replaced(results)
    results.write_json(SPLIT, split)
    scored = []
    for subject in motors:
        subject.stem = holdings.stem(subject.key)
        fits, former = (earlier or {}).get(subject.key, ()), (old or {}).get(subject.key)
        if old is not None and not former:
            subject.notes.append("The old scorecard does not have this motor.")
        card = make_card(subject, on_progress, fits)
        _write_motor(card, card.identified(card.fit), split["digest"], results)
        before = [each for each in (replaced.get(subject.key), former) if each]
        rounds = continued(card, holdings.histories.get(subject.key, ()), before, fits, split["digest"])
        history = write_rounds(subject.stem, rounds, results)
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
        "kept": (kept := holdings.keep_others([head for _, head in every])),
        "limbs": (limbs := list(limb_tests([each.card for each in scored]))),
        "left_out": [{key: run[key] for key in ("name", "can_id", "reason")} for run in split["runs"] if run["reason"]],
        "passed_over": [stray.message for stray in ledger.strays],
    }
    results.write(REPORT, NOT_DRAWN)
    results.finish(index)  # First, so that the twins are safe whatever becomes of the report.
    on_progress("Drawing the report")
    _draw_report(results)
    return Scorecard(scored, imported, limbs, kept, bool(chart_library()))


def _draw_report(results: Results) -> None:
    try:
        results.amend(REPORT, report_html(results.files).encode(errors="replace"))
    except Exception as error:
        cause = str(error) if isinstance(error, AcquireError) else f"{error!r}."
        raise AcquireError(f"The twins are saved in {results.folder}, but the report is not drawn: {cause}") from error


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
    results.write_json(identified_file(scoring.stem), identified | more)
    curves = json.dumps(jsonable(stamped(curves_of(card))), separators=(",", ":"))
    results.write(curves_file(scoring.stem), curves.encode())
