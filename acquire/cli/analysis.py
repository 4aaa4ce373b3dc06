"""`acquire scorecard` and `tags`: the offline analysis."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from acquire.bench.flags import Stations
from acquire.cli.command import command
from acquire.cli.ledger import list_entries, report_strays
from acquire.cli.output import Output
from acquire.cli.progress import progress
from acquire.cli.terms import show_files, show_terms
from acquire.evidence.record import marks
from acquire.extras import needing
from acquire.plan.rack import find_rack

if TYPE_CHECKING:
    from acquire.review.ledger import Ledger
    from acquire.review.results import Results
    from acquire.tags.pairing import Pairing
    from acquire.tags.witness import Sighting

Evidence = Annotated[tuple[Path, ...], "A folder of evidence, searched to any depth. Give it again for more."]


@contextlib.contextmanager
def _opened(output: Output, evidence: tuple[Path, ...], out: Path, index: str) -> "Iterator[tuple[Ledger, Results]]":
    from acquire.review.ledger import read_ledger
    from acquire.review.results import open_results

    with progress(output) as on_progress:
        on_progress("Checking the hashes")
        ledger = read_ledger(evidence, math.inf)
    with open_results(out, index) as results:
        results.drop_from_strays(ledger)
        list_entries(output, ledger.everything)
        report_strays(output, ledger)
        yield ledger, results


@command()
def scorecard(
    output: Output,
    *,
    evidence: Evidence,
    out: Annotated[Path, "The folder for the report, the terms and the twins."] = Path("scorecard"),
    against: Annotated[Path | None, "An older scorecard, or one of its rounds, to compare with."] = None,
    stations: Stations = None,
) -> None:
    """Identify each motor's twin, and score it on held-out runs against the measurement floor."""
    with needing("analysis"):
        from acquire.cli.scorecard_screen import show_scorecard
        from acquire.report.page import draw_report
        from acquire.scorecard.names import INDEX
        from acquire.scorecard.writing import write_scorecard

    rack = find_rack(stations)
    with _opened(output, evidence, out, INDEX) as (ledger, results), progress(output) as on_progress:
        scored = write_scorecard(ledger, rack, results, on_progress, against)
        on_progress("Drawing the report")
        draw_report(results)
    show_scorecard(output, scored, results)


@command()
def tags(
    output: Output,
    *,
    evidence: Evidence,
    out: Annotated[Path, "The folder for the figures and pictures."] = Path("tags"),
) -> None:
    """Check each encoder against its tag in the recordings: which tag, the ratio, the latency and the backlash."""
    with needing("analysis"):
        from acquire.tags.files import INDEX, write_tags

    with _opened(output, evidence, out, INDEX) as (ledger, results), progress(output) as on_progress:
        report = write_tags(ledger, results, on_progress)
    output.result |= report.as_json()
    _show_mapping(output, report.sightings)
    for name in report.unmatched:
        output.say(f"{name} overlaps no run.", "yellow")
    for result in report.results:
        output.say(f"\nCAN {result.record['can_id']}  tag {result.mount.tag}  {marks(result.record)}".rstrip(), "bold")
        show_terms(output, result.terms)
    show_files(output, results)
    output.say(f"\nFigures and pictures: {out}", "bold")


def _show_mapping(output: Output, sightings: "list[Sighting]") -> None:
    from acquire.tags.witness import tags_in

    def cell(pairing: "Pairing | None") -> str | None:
        if not pairing or not (found := pairing.correlation):
            return None
        return f"{'*' if pairing.moves_with_run else ''}{found.coefficient:+.2f} {found.slope:+.2f}"

    seen, names = tags_in(sightings), [sighting.run.label for sighting in sightings]
    # As many tags side by side as the terminal holds.
    abreast = max(1, (output.console.width - 6 - min(30, max(map(len, names)))) // 14)
    for some in (seen[start : start + abreast] for start in range(0, len(seen), abreast)):
        rows = [
            [sighting.run.record["can_id"], *(cell(sighting.of(tag)) for tag in some), sighting.run.label]
            for sighting in sightings
        ]
        output.table(["CAN", *(f">{tag}" for tag in some), "run"], rows)
    if seen:
        output.say("Correlation and slope against the encoder.  *: moves with the run.  —: not seen.", "dim")
    for sighting in sightings:
        reasons = dict.fromkeys([*(pairing.objection for pairing in sighting.pairings), sighting.objection])
        superseded = sighting.run.changed and f"Superseded, and so left out: {sighting.run.changed}"
        for reason in filter(None, [*reasons, superseded]):
            output.say(f"{sighting.run.label}: {reason}.", "yellow")
