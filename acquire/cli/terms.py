"""Showing terms, and the files that they were saved in. Nothing here loads the analysis until it is called."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from acquire.cli.output import Output

if TYPE_CHECKING:
    from acquire.review.results import Results
    from acquire.twin.measurement import Measurement

STYLES = {"measured": "", "refused": "yellow", "not_run": "dim", "pass": "green", "fail": "red", None: "yellow"}
STYLES |= {"confirmed": "green", "undecided": "yellow", "contradicted": "bold red"}


def show_files(output: Output, results: "Results") -> None:
    output.result |= {"files": [{"path": results.folder / name} for name in results.files], "kept_copy": results.copy}
    if results.copy:
        output.say(f"The results that were here before are kept in {results.copy}.", "yellow")


def show_terms(output: Output, terms: "Mapping[str, Measurement]") -> None:
    """Those that were looked for and not found share a line."""
    from acquire.scorecard.wording import in_a_line
    from acquire.tags.terms import frame_words

    shown = {name: term for name, term in terms.items() if not term.details.get("absent")}
    rows = [[name, term.status.replace("_", " "), in_a_line(term)] for name, term in shown.items()]
    if rows:
        headings = ["term", "status", "value and 95% interval, or reason"]
        output.table(headings, rows, [STYLES[term.status] for term in shown.values()])
    if absent := [name for name in terms if name not in shown]:
        output.say(f"Refused, since they do not help the twin: {', '.join(absent)}.", "dim")
    if (ratio := terms.get("camera_ratio")) and (words := frame_words(ratio)):
        output.say(words, STYLES[ratio.details["verdict"]])
