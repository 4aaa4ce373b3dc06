"""`acquire import`: other programs' logs, as something that the other commands read."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.data.import_flags import ImportFlags
from acquire.errors import BadInput

if TYPE_CHECKING:
    from acquire.data.importing.importer import Taken

_FILES = ("FILE...", "Logs: a moteus CSV, any other table, BAM's JSON, tview's JSONL, PACE's .pt, MCAP or a ROS 2 bag.")


@command(ImportFlags, paths=_FILES)
def import_(output: Output, *paths: Path, **given: Any) -> None:
    """Store logs that other programs made, so that they can be reviewed, fitted and scored."""
    import shlex

    from acquire.data.formats.ros_bag import files_of
    from acquire.data.importing.importer import Importer

    flags, refusals = ImportFlags(**given), []
    paths = tuple(file for path in paths for file in files_of(path))
    with Importer(flags) as importer:
        output.result |= {"runs": [], "problems": [], "kept": []}
        for path in paths:
            try:
                _show(output, importer.take(path))
            except BadInput as refusal:
                refusals.append(str(refusal))
                output.result["problems"].append({"path": path, "problem": "refused", "message": str(refusal)})
    if refusals:
        kept = f"\nThe other {len(paths) - len(refusals)} were imported." if len(refusals) < len(paths) else ""
        raise BadInput("\n".join(refusals) + kept)
    output.say(f"To fit and score them: acquire scorecard --evidence {shlex.quote(str(flags.out))}")


def _show(output: Output, taken: "Taken") -> None:
    from acquire.cli.summary import describe
    from acquire.evidence.verdict import judge

    for log in taken.logs:
        files, record = log
        output.result["runs"].append(describe(files.json, record, judge(record)))
        size = f"{record['rows']} rows in {record['timing']['duration_s']:.1f} s"
        output.say(f"{files.json}  {record['role']}, {size}{'' if log in taken.new else ', there already'}", "bold")
        for cause, count in record["left_out"].items():
            output.say(f"  Left out, since {cause}: {count['rows']} of the rows.", "yellow")
    if taken.kept:
        output.result["kept"] += taken.kept
        names = ", ".join(path.name for path in taken.kept)
        output.say(f"  This replaces an earlier import, which differs. That is kept, unread, as {names}", "yellow")
    for assumption in taken.logs[0].record["assumptions"]:
        if all(assumption in log.record["assumptions"] for log in taken.logs):
            output.say(f"  {assumption}", "yellow" if assumption in taken.logs[0].record.get("doubts", ()) else "dim")
