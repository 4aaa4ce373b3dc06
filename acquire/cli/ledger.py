"""`acquire runs`, `verify` and `floor`: what a folder of evidence is worth."""

import collections
import dataclasses
import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.errors import AcquireError, BadInput
from acquire.evidence.record import IMPORTED, marks
from acquire.evidence.verdict import USABLE, VerdictName

if TYPE_CHECKING:
    from acquire.review.ledger import Entry, Ledger

FOLDERS = ("[DIR...]", "Folders of evidence, searched to any depth; or single runs. Default: evidence.")
_STYLES = {USABLE: "", "superseded": "dim", "skipped": "dim"}


def or_evidence(paths: tuple[Path, ...]) -> tuple[Path, ...]:
    from acquire.evidence.naming import DEFAULT_ROOT

    if not paths and not DEFAULT_ROOT.is_dir():
        raise BadInput(f"There is no {DEFAULT_ROOT}/ folder here. Name a folder of evidence, or go to where you ran.")
    return paths or (DEFAULT_ROOT,)


def report_strays(output: Output, ledger: "Ledger", *, damage_too: bool = True) -> None:
    """Name each file that could not be used."""
    problems = [dataclasses.asdict(stray) for stray in ledger.strays]
    problems += [
        {"path": entry.files.json, "problem": "damaged", "message": message}
        for entry in ledger.everything
        for message in entry.damage
    ]
    output.result["problems"] = problems
    for problem in problems if damage_too else problems[: len(ledger.strays)]:
        output.complain(problem["message"], "yellow")


def list_entries(output: Output, entries: Iterable["Entry"]) -> list[dict[str, Any]]:
    from acquire.cli.summary import describe

    listed = [
        describe(entry.files.json, entry.record, entry.verdict)
        | {"name": entry.label, "superseded": bool(entry.changed), "copy_of": entry.copy_of}
        for entry in entries
    ]
    output.result["runs"] = listed
    return listed


def _kind_of(entry: "Entry") -> str:
    return IMPORTED if entry.is_imported else str(entry.record.get("kind", ""))


def _cause(listed: dict[str, Any]) -> str:
    return str(listed["abort"]["reason"] if listed["abort"] else listed["verdict"])


def _number(value: float | None, style: str, factor: float = 1.0) -> str | None:
    return None if value is None else format(value * factor, style)


@command(paths=FOLDERS)
def runs(
    output: Output,
    *paths: Path,
    can_id: Annotated[tuple[int, ...], "Only these stations."] = (),
    kind: Annotated[tuple[str, ...], "Only these kinds."] = (),
    verdict: Annotated[tuple[VerdictName, ...], "Only these verdicts."] = (),
) -> None:
    """List runs and recordings, each with its verdict."""
    from acquire.review.ledger import read_ledger

    ledger = read_ledger(or_evidence(paths))
    entries = [
        entry
        for entry in ledger.everything
        if (not can_id or entry.record.get("can_id") in can_id)
        and (not kind or _kind_of(entry).lower() in map(str.lower, kind))
        and (not verdict or entry.verdict.name in verdict)
    ]
    rows = [
        [
            each["started"] and each["started"][:16].replace("T", " "),
            f"{each['can_id'] or '—'}{'s' if each['simulated'] else ''}{'?' if each['assumed_frame'] else ''}",
            _kind_of(entry) or None,
            _number(each["duration_s"], ".1f"),
            _number(each["achieved_rate_hz"], ".0f"),
            _number(each["tracking_error_rad"], ".1f", 1e3),
            each["verdict"],
            entry.label + (f": {why.removeprefix(each['verdict'] + ': ')}" if (why := entry.left_out_because) else ""),
        ]
        for entry, each in zip(entries, list_entries(output, entries), strict=True)
    ]
    if rows:
        headings = ["time", "CAN", "kind", ">secs", ">Hz", ">mrad", "verdict", "run"]
        output.table(headings, rows, [_STYLES.get(entry.verdict.name, "red") for entry in entries])
        output.say("mrad: tracking error, RMS.  s: simulated.  ?: assumed frame.", "dim")
        for name, words in dict.fromkeys((_cause(each), each["advice"]) for each in output.result["runs"]):
            if words:
                output.say(f"{name}: {words}", "yellow")
    else:
        output.say(f"None of the {len(ledger.everything)} runs matches.")
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for entry in entries:
        source = {True: "Simulated", False: "Real"}.get(entry.record.get("simulated"), "Of unknown source")  # type: ignore[arg-type]
        source = f"Imported, {entry.record['motor']}" if entry.is_imported else source
        counts[source]["copied" if entry.copy_of else entry.verdict.name] += 1
    for source, count in counts.items():
        output.say(f"{source}: {', '.join(f'{number} {name}' for name, number in count.most_common())}.", "bold")
    shown = {entry.label for entry in entries}
    report_strays(output, ledger, damage_too=any(it.damage and it.label not in shown for it in ledger.everything))


@command(paths=FOLDERS)
def verify(output: Output, *paths: Path) -> None:
    """Check that evidence is whole, belongs together, and logs the commands of its tape."""
    from acquire.review.ledger import read_ledger
    from acquire.review.verify import audit, loose_ends

    ledger = read_ledger(or_evidence(paths), math.inf)
    for entry in ledger.entries:
        entry.damage = entry.damage or audit(entry)
    report_strays(output, ledger, damage_too=False)
    failed = sum(stray.problem != "foreign" for stray in ledger.strays)
    for entry, listed in zip(ledger.everything, list_entries(output, ledger.everything), strict=True):
        ends = [] if entry.damage else loose_ends(entry)
        output.result["problems"] += [
            {"path": entry.files.json, "problem": "incomplete", "message": end} for end in ends
        ]
        listed["verified"] = not (entry.damage or ends)
        failed += not listed["verified"]
        for message in (*entry.damage, *ends):
            output.say(message, "red")
    passed = sum(listed["verified"] for listed in output.result["runs"])
    if failed:
        raise AcquireError(f"{failed} failed verification, and {passed} passed.")
    taped = ", and the commands logged are the tapes'" if ledger.entries else ""
    output.say(f"All {passed} passed: the files are whole{taped}.", "green")
    if ledger.imported:
        output.say(f"{len(ledger.imported)} are imported, and so have no tape and no limits to be held against.")


@command(paths=FOLDERS)
def floor(output: Output, *paths: Path) -> None:
    """Give each station's measurement floor: how far repeats of one tape differ."""
    from acquire.judge.floor import floor_of
    from acquire.review.ledger import read_ledger

    ledger = read_ledger(or_evidence(paths))
    list_entries(output, ledger.everything)
    output.result["floors"] = []
    for (can_id, simulated), entries in ledger.by_station().items():
        found, record = floor_of([entry for entry in entries if not entry.left_out_because]), entries[-1].record
        head = {"can_id": can_id, "simulated": simulated, "assumed_frame": record["station"]["frame"]["assumed"]}
        output.result["floors"].append(head | dataclasses.asdict(found))
        counted = "runs" if all(len(tape.runs) > 1 for tape in found.tapes) else "cycles of a sine"
        counted += ": a STAND-IN" if found.stand_in else ""
        figure = f"{found.floor_mrad:.2f} mrad, n = {found.n} {counted}" if found.tapes else "no floor"
        output.say(f"CAN {can_id}  {figure}  {marks(record)}".rstrip(), "bold")
        for tape in found.tapes:
            more = f" and {len(tape.runs) - 1} more" if len(tape.runs) > 1 else ""
            output.say(f"  {tape.floor_mrad:.2f} mrad{' (stand-in)' if found.stand_in else ''}  {tape.runs[0]}{more}")
        if left_out := sum(bool(entry.left_out_because) for entry in entries):
            output.say(f"  {left_out} left out; acquire runs says why", "dim")
        if found.stand_in or not found.tapes:
            remedy = f"  To measure it: acquire tape --can-id {can_id} --tape pickplace --repeat 3"
            output.say(entries[-1].addressed(remedy), "yellow")
    for motor, entries in ledger.by_motor().items():
        found = floor_of([entry for entry in entries if not entry.left_out_because])
        head = {"can_id": None, "name": motor, "imported": True, "simulated": False, "assumed_frame": False}
        output.result["floors"].append(head | dataclasses.asdict(found))
        figure = f"{found.floor_mrad:.2f} mrad, n = {found.n} logs" if found.tapes else "no floor: no log is a repeat"
        output.say(f"{motor}  {figure}{': a STAND-IN' if found.stand_in else ''}  [imported]", "bold")
    if not output.result["floors"]:
        output.say("There are no runs here, so there is no floor.")
    report_strays(output, ledger)
