"""Showing a scorecard in the terminal."""

import math
from collections.abc import Sequence

from acquire.cli.output import Output
from acquire.cli.terms import STYLES, show_files, show_terms
from acquire.data.dataset import label_of
from acquire.judge.classes import in_words
from acquire.judge.limb import LimbTest
from acquire.report.page import chart_library
from acquire.review.results import Results
from acquire.scorecard.board_facts import CALIBRATION
from acquire.scorecard.names import REPORT, identified_file
from acquire.scorecard.result import LONG_KEYS, MotorResult
from acquire.scorecard.wording import against_words, figure, joint_words
from acquire.scorecard.writing import Scorecard
from acquire.tags.terms import frame_words
from acquire.twin.reach import range_words
from acquire.twin.schema import SavedTwin

_NO_CHARTS = (
    "The report has its tables but no charts, since vl-convert could not run. "
    "A limit on virtual memory (ulimit -v) stops it: for the charts, score again without one."
)


def show_scorecard(output: Output, scorecard: Scorecard, results: Results) -> None:
    index, twins = scorecard
    kept = [results.folder / identified_file(listing["stem"]) for listing in index.kept]
    output.result |= {
        "stations": [result.model_dump(exclude=LONG_KEYS) for result in index.stations],
        "limbs": [test.model_dump() for test in index.limbs],
        "kept": [{"path": path} for path in kept],
        "report_has_charts": bool(chart_library()),
    }
    # A motor with no twin has only its terms to show.
    alone = [result for result in index.stations if len(twins) == 1 or (result.imported and not twins[result.key].twin)]
    for result in alone:
        _show_motor(output, result, twins[result.key])
    if others := [result for result in index.stations if result not in alone]:
        _show_rack(output, others, scorecard)
    _show_baselines(output, index.stations)
    for test in index.limbs:
        _show_limb(output, test)
    if kept:
        output.say(f"Kept from earlier scorecards, and not in this report: {', '.join(map(str, kept))}", "yellow")
    show_files(output, results)
    if not chart_library():
        output.say(_NO_CHARTS, "yellow")
    output.say(f"Report: {results.folder / REPORT}", "bold")


def _show_limb(output: Output, test: LimbTest) -> None:
    output.say(f"\nThe whole limb, CAN {', '.join(map(str, test.can_ids))}: {test.test}", "bold")
    if test.reason:
        output.say(f"Not scored. {test.reason}", "yellow")
        return
    keys = "twin_error_mrad", "drawn_error_mrad", "floor_mrad", "floor_multiple"
    rows = [
        [joint.can_id, *(figure(getattr(joint, key)) for key in keys), joint.gate, joint_words(joint)]
        for joint in test.joints
    ]
    output.table([">CAN", ">twins, mrad", ">as drawn, mrad", ">floor, mrad", ">× floor", "gate", "joint"], rows)


def _show_baselines(output: Output, results: Sequence[MotorResult]) -> None:
    compared = [result for result in results if result.delayed_command_mae_mrad]
    if rows := [
        [figure(result.twin_mae_mrad), figure(result.delayed_command_mae_mrad), result.name] for result in compared
    ]:
        output.table([">twin", ">delayed command", "imported motor"], rows)
        output.say("The mean absolute error on held-out logs, in mrad.", "dim")


def _show_rack(output: Output, results: Sequence[MotorResult], scorecard: Scorecard) -> None:
    rows = []
    for result in results:
        worst, held = result.classes.get(result.worst_class or ""), result.shown_to_hold or {}
        rows.append(
            [
                f"{result.key[0]}{'s' if result.simulated else ''}",
                "drift" if result.drift else result.gate,
                result.worst_class and in_words(result.worst_class),
                figure(result.worst_multiple, digits=2) + ("*" if worst and worst.floor_stand_in else " "),
                *(f"{ends[1]:.2g}" if (ends := held.get(name)) else None for name in ("speed_rad_s", "torque_nm")),
                ", ".join(name.split("_")[0] for name in result.classes_not_tested),
            ]
        )
    first = ">motor" if any(result.imported for result in results) else ">CAN"
    headings = [first, "gate", "worst class", ">× floor", ">rad/s", ">N·m", "not tested"]
    output.table(headings, rows, [STYLES[result.gate] for result in results])
    output.say("rad/s, N·m: shown to hold up to.  *: a stand-in floor.  s: simulated.", "dim")
    for result in results:
        lines = against_words(result.against) if result.against else []
        if result.frame_by_camera == "contradicted":
            lines.append(frame_words(scorecard.twins[result.key].terms["camera_ratio"]) or "")
        if lines := [*lines, *_failures(result, "no_drift", "evidence_whole", "datasheet", "stop")]:
            output.say(f"{label_of(result.key)}: {' '.join(lines)}", "yellow")
    imported = [result for result in results if result.imported]
    for note in dict.fromkeys(note for result in imported for note in result.notes):
        names = [result.name for result in imported if note in result.notes]
        output.say(
            f"{'Each imported motor' if len(names) == len(imported) > 1 else ', '.join(names)}: {note}", "yellow"
        )


def _failures(result: MotorResult, *names: str) -> list[str]:
    """Of the checks that nothing else on the screen stands for."""
    return [f"{check.finding} {check.remedy}" for name in names if (check := result.checks[name]).status == "failed"]


def _show_motor(output: Output, result: MotorResult, twin: SavedTwin) -> None:
    marks = [mark for mark in ("imported", "simulated", "assumed_frame") if getattr(result, mark)]
    title = [*dict.fromkeys((label_of(result.key), result.name)), " ".join(f"[{in_words(mark)}]" for mark in marks)]
    output.say("  ".join(title).rstrip(), "bold")
    show_terms(
        output, {name: term for name, term in twin.terms.items() if term.status != "not_run" or not result.imported}
    )
    for note in result.notes:
        output.say(note, "yellow")
    if left_out := sum(bool(run["left_out"]) for run in result.runs):
        output.say(f"{left_out} of {len(result.runs)} runs were left out; the report says why.", "yellow")
    if board := dict(result.board or {}):
        listed = ", ".join(f"{name} {board[key]:.3g} {unit}" for key, (name, unit) in CALIBRATION.items() if board[key])
        output.say(f"The board's calibration: {listed}.", "dim")
    if result.datasheet and (check := result.checks["datasheet"]).status != "failed":
        output.say(f"The datasheet: {check.finding}", "dim")
    for finding in _failures(result, "evidence_whole", "datasheet", "stop"):
        output.say(finding, "bold red")
    output.say("")
    _show_gate(output, result)
    for line in against_words(result.against) if result.against else ():
        output.say(line)


def _show_gate(output: Output, result: MotorResult) -> None:
    if not result.classes:
        output.say("Not judged, and the motor drifted" if result.drift else "Not judged", "bold")
        return
    rows = []
    for name, found in result.classes.items():
        gate = f"{found.gate}, on a stand-in floor" if found.gate and found.floor_stand_in else found.gate
        rows.append(
            [in_words(name), *map(figure, (found.twin_error_mrad, found.floor_mrad, found.floor_multiple)), gate]
        )
    rows += [[in_words(name), "—", "—", "—", "not tested"] for name in result.classes_not_tested]
    styles = [STYLES[found.gate] for found in result.classes.values()] + ["dim"] * len(result.classes_not_tested)
    output.table(["class", ">twin, mrad", ">floor, mrad", ">× floor", "gate"], rows, styles)
    output.say(_gate_words(result), f"bold {STYLES[result.gate]}")
    output.say(range_words(result.shown_to_hold))
    if (reach := result.checks["range"]).status == "undecided":
        output.say(f"NOT READY for a robot. {reach.finding} {reach.remedy}", "bold yellow")


def _gate_words(result: MotorResult) -> str:
    if result.twin_error_mrad == math.inf:
        return "The twin blew up, so it has no error to give: not twin-grade"
    error = f"Twin error {figure(result.twin_error_mrad)} mrad"
    if result.drift:
        return f"{error}, but the motor drifted: not twin-grade"
    if not (result.gate and result.worst_class):
        return f"{error}, with no floor"
    worst = f"at worst {figure(result.worst_multiple)} floors ({in_words(result.worst_class)})"
    return f"{error}, {worst}: {'twin-grade' if result.gate == 'pass' else 'not twin-grade'}"
