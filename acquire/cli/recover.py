"""`acquire recover`."""

from pathlib import Path

from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.errors import AcquireError, BadInput


@command(paths=("DIR...", "Folders of evidence, searched to any depth."))
def recover(output: Output, *folders: Path) -> None:
    """Rebuild the evidence of killed runs from their journals."""
    from acquire.cli.summary import run_entry, show_run
    from acquire.evidence import recovery

    for folder in folders:
        if not folder.is_dir():
            raise BadInput(f"{folder} is not a folder. Give the folder that holds the .journal files.")
    journals = [path for folder in folders for path in recovery.leftover_journals(folder)]
    output.result["runs"], problems = [], []
    for journal in journals:
        try:
            json_path = recovery.recover(journal)
        except (OSError, BadInput) as error:
            problems.append(f"{journal} was not recovered, and is kept: {error}")
            continue
        if json_path:
            output.result["runs"].append(run_entry(json_path))
            show_run(output, json_path)
    if not journals:
        output.say("Nothing to recover.")
    if any(entry["status"] == "aborted" and entry["stop_confirmed"] is False for entry in output.result["runs"]):
        output.say("No STOP was confirmed for a killed run. Support any load, then run: acquire stop", "yellow")
    if problems:
        raise AcquireError("\n".join(problems))
