"""`acquire identify`: from a station to a judged twin in one command."""

import contextlib
import dataclasses
import functools
import math
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Gt, Le

from acquire.bench.flags import Hold, JobFlags, take
from acquire.cli.command import command
from acquire.cli.motion import advise_resuming, watching
from acquire.cli.output import Output
from acquire.cli.progress import progress
from acquire.cli.setting_up import observe_rounds
from acquire.errors import AcquireError, BadInput
from acquire.extras import needing
from acquire.plan.options import ONLY_ONCE, REQUIRED, Option
from acquire.plan.rack import find_rack


@command(JobFlags)
def _identify(
    output: Output,
    *,
    can_id: Annotated[tuple[int, ...], "The stations, as in 1,4,14.", Ge(1), Le(126), ONLY_ONCE],
    hold: Hold = (),
    max_minutes: Annotated[float, "The most time for each motor, with its fits and tests.", Gt(0), Le(120)] = 10.0,
    resume: Annotated[bool, "Go on from where the last attempt in this folder ended."] = False,
    **given: Any,
) -> None:
    """Measure each motor until more runs would not improve its twin, and then judge that."""
    with needing("analysis"):
        from acquire.cli.scorecard_screen import show_scorecard
        from acquire.report.page import draw_report
        from acquire.review.results import open_results
        from acquire.scorecard.names import INDEX
        from acquire.scorecard.writing import check_folder, write_scorecard
        from acquire.workflows.identify import identify as identify_motors
        from acquire.workflows.rounds import Request
    from acquire.evidence.record import read_record
    from acquire.plan.station_file import load_station
    from acquire.review.ledger import Ledger, read_ledger

    if len(set(can_id)) < len(can_id):
        raise BadInput(f"--can-id {','.join(map(str, can_id))} names a station twice. Name each once.")
    flags, folder = take(JobFlags, given | {"out": given["out"] / "evidence"}), given["out"] / "scorecard"
    rack, interrupts = find_rack(flags.stations), output.catch_signals()
    stations = [load_station(rack, number, flags.command_lines()) for number in can_id]

    def working(words: str, share: float) -> None:
        interrupts.check()
        on_progress(words, share)

    held = [load_station(rack, number, flags.command_lines()) for number in hold]
    request = Request(stations, flags, rack, 60 * max_minutes, resume, held)
    ledger = Ledger()
    with contextlib.suppress(BadInput):  # There may be no evidence yet.
        ledger = read_ledger([request.folder], 0)
    with open_results(folder, INDEX) as results:
        check_folder(results, ledger, rack, [(number, flags.dry_run) for number in can_id])
        try:
            with watching(output) as (screen, paths):
                runs, fits = identify_motors(request, functools.partial(observe_rounds, output, screen), interrupts)
                paths += runs
        except AcquireError as error:
            if any(read_record(path)["campaign"] for path in error.runs):  # Tuning is begun afresh.
                advise_resuming(error)
            raise
        with progress(output) as on_progress:
            scored = write_scorecard(read_ledger([request.folder], math.inf), rack, results, working, fits=fits)
            on_progress("Drawing the report")
            draw_report(results)
    show_scorecard(output, scored, results)


_OUT = Option("out", Path, REQUIRED, "The folder for evidence/ and scorecard/.")
identify = dataclasses.replace(_identify, options=_identify.options | {"out": _OUT})
