"""`acquire scorecard` and `tags`: the offline analysis."""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from acquire.bench.flags import Stations
from acquire.cli.command import command
from acquire.cli.ledger import list_entries, report_strays
from acquire.cli.output import Output, printable
from acquire.evidence.record import marks
from acquire.extras import needing
from acquire.plan.rack import find_rack

if TYPE_CHECKING:
    from acquire.analysis.camera.pairing import Pairing
    from acquire.analysis.camera.witness import Sighting
    from acquire.analysis.card import Card
    from acquire.analysis.results import Results
    from acquire.analysis.terms import Measurement
    from acquire.review.ledger import Ledger

Evidence = Annotated[tuple[Path, ...], "A folder of evidence, searched to any depth. Give it again for more."]
_STYLES = {"measured": "", "refused": "yellow", "not_run": "dim"}
_STYLES |= {"confirmed": "green", "undecided": "yellow", "contradicted": "bold red"}


@contextlib.contextmanager
def _progress(output: Output) -> Iterator[Callable[[str], None]]:
    """One line that is written over. A spinner's thread would not go with forking."""
    from rich.live import Live
    from rich.text import Text

    with Live(console=output.errors, auto_refresh=False, transient=True, redirect_stdout=False) as line:
        yield lambda words: line.update(Text(printable(words), "dim", no_wrap=True), refresh=True)


def _open(output: Output, evidence: tuple[Path, ...], out: Path, index: str) -> "tuple[Ledger, Results]":
    from acquire.analysis.results import Results
    from acquire.review.ledger import read_ledger

    with _progress(output) as on_progress:
        on_progress("Checking the hashes")
        ledger = read_ledger(evidence, math.inf)
    results = Results(out, index, ledger)
    list_entries(output, ledger.entries)
    report_strays(output, ledger)
    return ledger, results


def _files(results: "Results") -> dict[str, object]:
    return {"files": [{"path": results.folder / name} for name in results.files]}


@command()
def scorecard(
    output: Output,
    *,
    evidence: Evidence,
    out: Annotated[Path, "The folder for the report, the terms and the twins."] = Path("scorecard"),
    stations: Stations = None,
) -> None:
    """Identify each motor's twin, and score it on held-out runs against the measurement floor."""
    with needing("analysis"):
        from acquire.analysis.scorecard import INDEX, REPORT, write_scorecard

    rack = find_rack(stations)
    ledger, results = _open(output, evidence, out, INDEX)
    with _progress(output) as on_progress:
        cards = write_scorecard(ledger, rack, results, on_progress)
    output.result |= {"stations": [card.headline for card in cards]} | _files(results)
    for card in cards:
        _show_card(output, card)
    output.say(f"Report: {out / REPORT}", "bold")


def _show_card(output: Output, card: "Card") -> None:
    from acquire.analysis.report.wording import figure

    head, entries = card.headline, card.subject.entries
    output.say(f"CAN {head['can_id']}  {head['name']}  {marks(entries[-1].record)}".rstrip(), "bold")
    floor = f"{'stand-in ' if head['floor_stand_in'] else ''}floor {figure(head['floor_mrad'])} mrad"
    error = f"Twin error {figure(head['twin_error_mrad'])} mrad"
    if head["twin_error_mrad"] == math.inf:
        output.say("The twin blew up, so it has no error to give: not twin-grade", "bold red")
    elif head["gate"]:
        verdict, style = ("twin-grade", "green") if head["gate"] == "pass" else ("not twin-grade", "red")
        output.say(f"{error}, {floor}, ratio {figure(head['floor_multiple'])}: {verdict}", f"bold {style}")
    else:
        output.say(f"{error}, with no floor" if card.held_out else "Not judged", "bold")
    _show_terms(output, card.terms)
    for note in card.notes:
        output.say(note, "yellow")
    if left_out := sum(bool(entry.left_out_because) for entry in entries):
        output.say(f"{left_out} of {len(entries)} runs were left out; the report says why.", "yellow")
    output.say("")


def _show_terms(output: Output, terms: "dict[str, Measurement]") -> None:
    from acquire.analysis.camera.terms import frame_words
    from acquire.analysis.report.wording import in_a_line

    rows = [[name, term.status.replace("_", " "), in_a_line(term)] for name, term in terms.items()]
    styles = [_STYLES[term.status] for term in terms.values()]
    output.table(["term", "status", "value and 95% interval, or reason"], rows, styles)
    if words := frame_words(ratio := terms["camera_ratio"]):
        output.say(words, _STYLES[ratio.details["verdict"]])


@command()
def tags(
    output: Output,
    *,
    evidence: Evidence,
    out: Annotated[Path, "The folder for the figures and pictures."] = Path("tags"),
) -> None:
    """Check each encoder against its tag in the recordings: which tag, the ratio, the latency and the backlash."""
    with needing("analysis"):
        from acquire.analysis.tags import INDEX, write_tags

    ledger, results = _open(output, evidence, out, INDEX)
    with _progress(output) as on_progress:
        report = write_tags(ledger, results, on_progress)
    output.result |= report.as_json() | _files(results)
    _show_mapping(output, report.sightings)
    for name in report.unmatched:
        output.say(f"{name} overlaps no run.", "yellow")
    for result in report.results:
        output.say(f"\nCAN {result.record['can_id']}  tag {result.mount.tag}  {marks(result.record)}".rstrip(), "bold")
        _show_terms(output, result.terms)
    output.say(f"\nFigures and pictures: {out}", "bold")


def _show_mapping(output: Output, sightings: "list[Sighting]") -> None:
    from acquire.analysis.camera.witness import tags_in

    def cell(pairing: "Pairing | None") -> str | None:
        if not pairing or not (found := pairing.correlation):
            return None
        return f"{'*' if pairing.moves_with_run else ''}{found.coefficient:+.2f} {found.slope:+.2f}"

    seen, names = tags_in(sightings), [each.run.label for each in sightings]
    # As many tags side by side as the terminal holds.
    abreast = max(1, (output.console.width - 6 - min(30, max(map(len, names)))) // 14)
    for some in (seen[start : start + abreast] for start in range(0, len(seen), abreast)):
        rows = [
            [each.run.record["can_id"], *(cell(each.of(tag)) for tag in some), each.run.label] for each in sightings
        ]
        output.table(["CAN", *(f">{tag}" for tag in some), "run"], rows)
    if seen:
        output.say("Correlation and slope against the encoder.  *: moves with the run.  —: not seen.", "dim")
    for sighting in sightings:
        reasons = dict.fromkeys([*(each.objection for each in sighting.pairings), sighting.objection])
        superseded = sighting.run.changed and f"Superseded, and so left out: {sighting.run.changed}"
        for reason in filter(None, [*reasons, superseded]):
            output.say(f"{sighting.run.label}: {reason}.", "yellow")
