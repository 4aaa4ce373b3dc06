"""From how the loop ended to finished evidence, and to the error that the command ends with."""

import signal
from collections.abc import Sequence

from acquire.errors import Aborted, AcquireError, Interrupted, StopNotConfirmed
from acquire.evidence.writer import RunWriter
from acquire.plan.command_lines import recover_command
from acquire.session.host.row_saver import RowSaver
from acquire.session.loop import LoopReport


def finish_evidence(report: LoopReport, savers: Sequence[RowSaver]) -> AcquireError | None:
    """One axis whose files fail does not cost the others theirs."""
    failure = _failure(report, [saver.writer for saver in savers])
    for saver, ending in zip(savers, report.endings, strict=True):
        writer, folder = saver.writer, saver.writer.files.folder
        try:
            saver.finish(ending, realtime_priority=report.realtime_priority)
        except Exception as error:
            lost = f"The evidence could not be finished ({error}). The samples are in {writer.files.journal}: "
            lost += f"mend the cause, then run: {recover_command(folder)}"
            failure = _adding(failure, Aborted if isinstance(error, OSError) else AcquireError, lost)
        else:
            if writer.files.folder != folder:
                moved = f"{folder} could not take the evidence. It is in {writer.files.folder}: move it somewhere safe."
                failure = _adding(failure, Aborted, moved)
    return failure


def _failure(report: LoopReport, writers: Sequence[RunWriter]) -> AcquireError | None:
    endings = list(zip(writers, report.endings, strict=True))
    if not (aborts := [(writer, ending.abort) for writer, ending in endings if ending.abort]):
        return None
    writer, abort = next((each for each in aborts if each[1].get("can_id") == each[0].record["can_id"]), aborts[0])
    story = f"{writer.files.name} was aborted at {abort['t_s']:.2f} s ({abort['reason']}): {abort['detail']}."
    if can_ids := [writer.record["can_id"] for writer, ending in endings if not ending.stop_confirmed]:
        boards = f"Board{'s' if can_ids[1:] else ''} {', '.join(map(str, can_ids))}"
        unconfirmed = StopNotConfirmed(f"{boards} did not confirm STOP. {story}")
        unconfirmed.can_id, unconfirmed.can_ids = can_ids[0], can_ids
        return unconfirmed
    if abort["reason"] == "signal":
        return Interrupted(report.signals[0] if report.signals else signal.SIGTERM)
    by_all = f" by all {len(writers)} boards" if writers[1:] else ""
    return (AcquireError if abort["reason"] == "error" else Aborted)(f"{story} STOP was confirmed{by_all}.")


def _adding(failure: AcquireError | None, otherwise: type[AcquireError], more: str) -> AcquireError:
    if failure is None:
        return otherwise(f"STOP was confirmed. {more}")
    failure.add_note(more)
    return failure
