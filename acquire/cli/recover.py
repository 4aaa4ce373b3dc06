"""`acquire recover`."""

from pathlib import Path
from typing import TYPE_CHECKING

from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.errors import AcquireError, BadInput

if TYPE_CHECKING:
    from acquire.evidence.salvage import Recovered


@command(paths=("DIR...", "Folders of evidence, searched to any depth."))
def recover(output: Output, *folders: Path) -> None:
    """Rebuild the evidence of killed runs from their journals."""
    from acquire.cli.summary import run_entry, show_run
    from acquire.evidence import leftovers, recovery

    for folder in folders:
        if not folder.is_dir():
            raise BadInput(f"{folder} is not a folder. Give the folder that holds the .journal files.")
    journals = {path.resolve(): path for folder in folders for path in leftovers.leftover_journals(folder)}
    output.result["runs"], output.result["problems"], failures = [], [], []
    for journal in journals.values():
        try:
            recovered = recovery.recover(journal)
        except Exception as error:  # Whatever is wrong with one journal, the others are still recovered.
            failures.append(f"{journal} was not recovered, and is kept: {error}")
            output.result["problems"].append({"path": journal, "problem": "unrecovered", "message": failures[-1]})
            continue
        if recovered:
            output.result["runs"].append(run_entry(recovered.json))
            show_run(output, recovered.json)
            _show_damage(output, journal, recovered)
    if not journals:
        output.say("Nothing to recover.")
    if any(entry["status"] == "aborted" and entry["stop_confirmed"] is False for entry in output.result["runs"]):
        output.say("No STOP was confirmed for a killed run. Support any load, then run: acquire stop", "yellow")
    if failures:
        raise AcquireError("\n".join(failures))


def _show_damage(output: Output, journal: Path, recovered: "Recovered") -> None:
    if recovered.damage:
        message = f"Damage: {'; '.join(recovered.damage)}."
        output.result["problems"].append({"path": journal, "problem": "damaged", "message": message})
        output.say(f"  {message}", "yellow")
    for path in recovered.kept:
        output.say(f"  Set aside, unchanged: {path}", "yellow")
