"""Showing a scorecard in the terminal. Nothing here loads the analysis until it is called."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from acquire.cli.output import Output, printable
from acquire.evidence.record import marks

if TYPE_CHECKING:
    from acquire.analysis.imported_card import ImportedCard
    from acquire.analysis.results import Results
    from acquire.analysis.scorecard import Scorecard, Scored
    from acquire.analysis.terms import Measurement

_STYLES = {"measured": "", "refused": "yellow", "not_run": "dim", "pass": "green", "fail": "red", None: "yellow"}
_STYLES |= {"confirmed": "green", "undecided": "yellow", "contradicted": "bold red"}
_NO_CHARTS = (
    "The report has its tables but no charts, since vl-convert could not run. "
    "A limit on virtual memory (ulimit -v) stops it: for the charts, score again without one."
)


@contextlib.contextmanager
def progress(output: Output) -> Iterator[Callable[[str], None]]:
    """One line that is written over. A spinner's thread would not go with forking."""
    from rich.live import Live
    from rich.text import Text

    with Live(console=output.errors, auto_refresh=False, transient=True, redirect_stdout=False) as line:
        yield lambda words: line.update(Text(printable(words), "dim", no_wrap=True), refresh=True)


def show_files(output: Output, results: "Results") -> None:
    output.result |= {"files": [{"path": results.folder / name} for name in results.files], "kept_copy": results.copy}
    if results.copy:
        output.say(f"The results that were here before are kept in {results.copy}.", "yellow")


def show_scorecard(output: Output, scorecard: "Scorecard", results: "Results") -> None:
    from acquire.analysis.holdings import REPORT, identified_file

    scored, imported, limbs, kept, has_charts = scorecard
    twins = [results.folder / identified_file(head["stem"]) for head in kept]
    output.result |= {"limbs": limbs, "kept": [{"path": path} for path in twins], "report_has_charts": has_charts}
    output.result["stations"] = [it.headline for it in scored] + [it.headline for it in imported]
    if len(scored) == 1:
        _show_motor(output, scored[0])
    elif scored:
        _show_rack(output, scored)
    if imported:
        _show_imported(output, [each.card for each in imported])
    for test in limbs:
        _show_limb(output, test)
    if twins:
        output.say(f"Kept from earlier scorecards, and not in this report: {', '.join(map(str, twins))}", "yellow")
    show_files(output, results)
    if not has_charts:
        output.say(_NO_CHARTS, "yellow")
    output.say(f"Report: {results.folder / REPORT}", "bold")


def _show_limb(output: Output, test: Mapping[str, Any]) -> None:
    from acquire.analysis.report.wording import figure, joint_words

    output.say(f"\nThe whole limb, CAN {', '.join(map(str, test['can_ids']))}: {test['test']}", "bold")
    if test["reason"]:
        output.say(f"Not scored. {test['reason']}", "yellow")
        return
    keys = "twin_error_mrad", "drawn_error_mrad", "floor_mrad", "floor_multiple"
    rows = [[joint["can_id"], *(figure(joint[key]) for key in keys), joint_words(joint)] for joint in test["joints"]]
    output.table([">CAN", ">twins, mrad", ">as drawn, mrad", ">floor, mrad", ">× floor", "joint"], rows)


def _show_imported(output: Output, cards: "Sequence[ImportedCard]") -> None:
    from acquire.analysis.report.wording import figure

    for card in (each for each in cards if len(cards) == 1 or not each.fit.actuator):
        output.say(f"{card.name}  [imported]", "bold")
        show_terms(output, {name: term for name, term in card.terms.items() if term.status != "not_run"})
    heads = [card.headline for card in cards]
    for note in dict.fromkeys(note for head in heads for note in head["notes"]):
        names = [head["name"] for head in heads if note in head["notes"]]
        output.say(note if len(names) == len(heads) else f"{', '.join(names)}: {note}", "yellow")
    keys = "twin_mae_mrad", "delayed_command_mae_mrad", "worst_multiple"
    rows = [[*(figure(head[key]) for key in keys), head["gate"], head["name"]] for head in heads if head[keys[1]]]
    if rows:
        output.table([">twin", ">delayed command", ">× floor", "gate", "imported motor"], rows)
        output.say("The mean absolute error on held-out logs, in mrad.", "dim")


def _show_rack(output: Output, scored: "Sequence[Scored]") -> None:
    from acquire.analysis.camera.terms import frame_words
    from acquire.analysis.classes import in_words
    from acquire.analysis.notes import drift_notes
    from acquire.analysis.report.wording import against_words, figure

    rows = []
    for head in (each.headline for each in scored):
        worst, held = head["classes"].get(head["worst_class"], {}), head["shown_to_hold"] or {}
        tops = (f"{held[name][1]:.2g}" if held else None for name in ("speed_rad_s", "torque_nm"))
        rows.append(
            [
                f"{head['can_id']}{'s' if head['simulated'] else ''}",
                "drift" if head["drift"] else head["gate"],
                in_words(head["worst_class"]) if worst else None,
                figure(head["worst_multiple"], digits=2) + ("*" if worst.get("floor_stand_in") else " "),
                *tops,
                ", ".join(name.split("_")[0] for name in head["classes_not_tested"]),
            ]
        )
    headings = [">CAN", "gate", "worst class", ">× floor", ">rad/s", ">N·m", "not tested"]
    output.table(headings, rows, [_STYLES[each.headline["gate"]] for each in scored])
    output.say("rad/s, N·m: shown to hold up to.  *: a stand-in floor.  s: simulated.", "dim")
    for card, head in scored:
        against = head["against"]
        lines = [*drift_notes(card), *(against_words(against) if against else ())]
        if card.headline["frame_by_camera"] == "contradicted":
            lines.append(frame_words(card.terms["camera_ratio"]) or "")
        lines += _other_failures(head)
        if lines:
            output.say(f"CAN {card.subject.station.can_id}: {' '.join(lines)}", "yellow")


def _other_failures(head: Mapping[str, Any]) -> list[str]:
    """Of the checks that nothing else on the screen stands for."""
    checks = (head["checks"][name] for name in ("evidence_whole", "datasheet", "stop"))
    return [f"{check['finding']} {check['remedy']}" for check in checks if check["status"] == "failed"]


def _show_board(output: Output, head: Mapping[str, Any]) -> None:
    from acquire.analysis.board_facts import CALIBRATION

    if board := head["board"]:
        listed = ", ".join(f"{name} {board[key]:.3g} {unit}" for key, (name, unit) in CALIBRATION.items() if board[key])
        output.say(f"The board's calibration: {listed}.", "dim")
    if head["datasheet"] and (check := head["checks"]["datasheet"])["status"] != "failed":
        output.say(f"The datasheet: {check['finding']}", "dim")


def _show_motor(output: Output, scored: "Scored") -> None:
    from acquire.analysis.report.wording import against_words

    card, head, entries = scored.card, scored.headline, scored.card.subject.entries
    output.say(f"CAN {head['can_id']}  {head['name']}  {marks(entries[-1].record)}".rstrip(), "bold")
    show_terms(output, card.terms)
    for note in card.notes:
        output.say(note, "yellow")
    if left_out := sum(bool(entry.left_out_because) for entry in entries):
        output.say(f"{left_out} of {len(entries)} runs were left out; the report says why.", "yellow")
    _show_board(output, head)
    for finding in _other_failures(head):
        output.say(finding, "bold red")
    output.say("")
    _show_verdict(output, head)
    for line in against_words(head["against"]) if head["against"] else ():
        output.say(line)


def _show_verdict(output: Output, head: Mapping[str, Any]) -> None:
    from acquire.analysis.classes import in_words
    from acquire.analysis.report.wording import figure, range_words

    if not (classes := head["classes"]):
        output.say("Not judged, and the motor drifted" if head["drift"] else "Not judged", "bold")
        return
    rows = []
    for name, it in classes.items():
        figures = (figure(it[key]) for key in ("twin_error_mrad", "floor_mrad", "floor_multiple"))
        gate = f"{it['gate']}, on a stand-in floor" if it["gate"] and it["floor_stand_in"] else it["gate"]
        rows.append([in_words(name), *figures, gate])
    rows += [[in_words(name), "—", "—", "—", "not tested"] for name in head["classes_not_tested"]]
    styles = [_STYLES[each["gate"]] for each in classes.values()] + ["dim"] * len(head["classes_not_tested"])
    output.table(["class", ">twin, mrad", ">floor, mrad", ">× floor", "gate"], rows, styles)
    output.say(_verdict_words(head), f"bold {_STYLES[head['gate']]}")
    output.say(range_words(head["shown_to_hold"]))


def _verdict_words(head: Mapping[str, Any]) -> str:
    from acquire.analysis.classes import in_words
    from acquire.analysis.report.wording import figure

    if head["twin_error_mrad"] == math.inf:
        return "The twin blew up, so it has no error to give: not twin-grade"
    error = f"Twin error {figure(head['twin_error_mrad'])} mrad"
    if head["drift"]:
        return f"{error}, but the motor drifted: not twin-grade"
    if not head["gate"]:
        return f"{error}, with no floor"
    worst = f"at worst {figure(head['worst_multiple'])} floors ({in_words(head['worst_class'])})"
    return f"{error}, {worst}: {'twin-grade' if head['gate'] == 'pass' else 'not twin-grade'}"


def show_terms(output: Output, terms: "Mapping[str, Measurement]") -> None:
    """Those that were looked for and not found share a line."""
    from acquire.analysis.camera.terms import frame_words
    from acquire.analysis.report.wording import in_a_line

    shown = {name: term for name, term in terms.items() if not term.details.get("absent")}
    rows = [[name, term.status.replace("_", " "), in_a_line(term)] for name, term in shown.items()]
    if rows:
        headings = ["term", "status", "value and 95% interval, or reason"]
        output.table(headings, rows, [_STYLES[it.status] for it in shown.values()])
    if absent := [name for name in terms if name not in shown]:
        output.say(f"Refused, since they do not help the twin: {', '.join(absent)}.", "dim")
    if (ratio := terms.get("camera_ratio")) and (words := frame_words(ratio)):
        output.say(words, _STYLES[ratio.details["verdict"]])
