"""`acquire import`: other programs' logs, as something that the other commands read."""

from pathlib import Path
from typing import Any

from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.errors import BadInput
from acquire.logs.flags import ImportFlags

_FILES = ("FILE...", "Logs: a moteus CSV, any other table, BAM's JSON or PACE's .pt.")


@command(ImportFlags, paths=_FILES)
def import_(output: Output, *paths: Path, **given: Any) -> None:
    """Store logs that other programs made, so that they can be reviewed, fitted and scored."""
    import shlex

    from acquire.cli.summary import describe
    from acquire.evidence.verdict import judge
    from acquire.logs.importing import Importer

    flags = ImportFlags(**given)
    importer, refusals = Importer(flags), []
    output.result |= {"runs": [], "problems": []}
    for path in paths:
        try:
            stored = importer.take(path)
        except BadInput as refusal:
            refusals.append(str(refusal))
            output.result["problems"].append({"path": path, "problem": "refused", "message": str(refusal)})
            continue
        for files, record, is_new in stored:
            output.result["runs"].append(describe(files.json, record, judge(record)))
            size = f"{record['rows']} rows in {record['timing']['duration_s']:.1f} s"
            output.say(f"{files.json}  {record['role']}, {size}{'' if is_new else ', there already'}", "bold")
            for cause, count in record["left_out"].items():
                output.say(f"  Left out, since {cause}: {count['rows']} of the rows.", "yellow")
        shared = [it for it in stored[0].record["assumptions"] if all(it in each[1]["assumptions"] for each in stored)]
        for assumption in shared:
            output.say(f"  {assumption}", "dim")
    if refusals:
        kept = f"\nThe other {len(paths) - len(refusals)} were imported." if len(refusals) < len(paths) else ""
        raise BadInput("\n".join(refusals) + kept)
    output.say(f"To fit and score them: acquire scorecard --evidence {shlex.quote(str(flags.out))}")
