"""`acquire scorecard`."""

import contextlib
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
    from acquire.analysis.card import Card

Evidence = Annotated[tuple[Path, ...], "A folder of evidence, searched to any depth. Give it again for more."]
_STYLES = {"measured": "", "refused": "yellow", "not_run": "dim"}


@contextlib.contextmanager
def _progress(output: Output) -> Iterator[Callable[[str], None]]:
    """One line that is written over. A spinner's thread would not go with forking."""
    from rich.live import Live
    from rich.text import Text

    with Live(console=output.errors, auto_refresh=False, transient=True, redirect_stdout=False) as line:
        yield lambda words: line.update(Text(printable(words), "dim", no_wrap=True), refresh=True)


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
        from acquire.analysis.results import Results
        from acquire.analysis.scorecard import INDEX, REPORT, write_scorecard
    from acquire.review.ledger import read_ledger

    rack, ledger = find_rack(stations), read_ledger(evidence)
    results = Results(out, INDEX, ledger)
    list_entries(output, ledger.entries)
    report_strays(output, ledger)
    with _progress(output) as on_progress:
        cards = write_scorecard(ledger, rack, results, on_progress)
    output.result |= {
        "stations": [card.headline for card in cards],
        "files": [{"path": out / name} for name in results.files],
    }
    for card in cards:
        _show_card(output, card)
    output.say(f"Report: {out / REPORT}", "bold")


def _show_card(output: Output, card: "Card") -> None:
    from acquire.analysis.report.page import digits_for, figure

    head, entries = card.headline, card.subject.entries
    output.say(f"CAN {head['can_id']}  {head['name']}  {marks(entries[-1].record)}".rstrip(), "bold")
    verdict = {"pass": ("twin-grade", "green"), "fail": ("not twin-grade", "red")}.get(head["gate"], ("not judged", ""))
    floor = f"{'stand-in ' * head['floor_stand_in']}floor {figure(head['floor_mrad'])} mrad"
    error = f"Twin error {figure(head['twin_error_mrad'])} mrad"
    output.say(f"{error}, {floor}, ratio {figure(head['floor_multiple'])}: {verdict[0]}", f"bold {verdict[1]}")
    rows = []
    for name, term in card.terms.items():
        value, low, high = (figure(each, digits=digits_for(term)) for each in (term.value, term.low, term.high))
        gate = f"; gate: {term.details['gate']}" if "gate" in term.details else ""
        found = f"{value} {'' if term.unit == '1' else term.unit}".strip() + f"  ({low} to {high}){gate}"
        rows.append([name, term.status.replace("_", " "), term.reason or found])
    output.table(["term", "status", "value (95%), or reason"], rows, [_STYLES[t.status] for t in card.terms.values()])
    for note in card.notes:
        output.say(note, "yellow")
    if left_out := sum(bool(entry.left_out_because) for entry in entries):
        output.say(f"{left_out} of {len(entries)} runs were left out; the report says why.", "yellow")
    output.say("")
