"""`acquire plot` and `export`: evidence as pictures and tables."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Literal

from acquire.cli.command import command
from acquire.cli.ledger import list_entries, or_evidence, report_strays
from acquire.cli.output import Output
from acquire.errors import BadInput
from acquire.extras import needing

if TYPE_CHECKING:
    from acquire.review.ledger import Entry
    from acquire.review.outputs import Destination

_RUNS = ("RUN...", "Runs, by any of their files; or folders, searched to any depth.")


def _with_data(
    output: Output, paths: tuple[Path, ...], *, recordings_too: bool, together: bool, with_films: bool = False
) -> "list[Entry]":
    from acquire.review.ledger import read_ledger

    ledger = read_ledger(paths)
    known = {entry.files.json for entry in ledger.everything}
    # One axis stands for its whole group, and a run for the film that was taken with it.
    beside = {path for entry in ledger.entries if together for path in entry.partner_paths}
    beside |= {path.with_suffix(".camera.json") for path in (*known, *beside) if with_films}
    if more := sorted(path for path in beside - known if path.is_file()):
        ledger = read_ledger([*paths, *more])
    list_entries(output, ledger.everything)
    report_strays(output, ledger)
    output.result["files"], entries = [], []
    for entry in ledger.everything:
        if entry.has_data and not entry.copy_of and (entry.is_run or entry.is_imported or recordings_too):
            entries.append(entry)
        elif not (entry.damage or (with_films and entry.has_data and not entry.copy_of)):
            output.say(f"Left out {entry.label} ({entry.left_out_because or 'a recording'}).", "dim")
    if not entries:
        raise BadInput("Nothing was written, since no run here has data that can be read. See: acquire runs")
    return entries


def _format(given: str | None, out: Path, formats: tuple[str, ...], lacking: tuple[str, ...] = ()) -> str:
    """The first of the `formats` is the default. The `lacking` ones are endings that are sure to be no folder's."""
    ending = "" if out.is_dir() else out.suffix.lower()[1:]
    chosen = given or (ending if ending in formats else formats[0])
    if ending in (*formats, *lacking) and ending != chosen:
        raise BadInput(f"--out {out} would be written in {chosen}. End it with .{chosen}, or give a folder.")
    return chosen


def _set_apart(entries: "list[Entry]", *, together: bool) -> "tuple[list[list[Entry]], list[Entry]]":
    """The groups of axes, and the other entries."""
    from acquire.review.ledger import groups

    found = groups(entries) if together else []
    return found, [entry for entry in entries if not any(entry in group for group in found)]


def _write(
    output: Output,
    destination: "Destination",
    label: str,
    entries: "list[Entry]",
    fill: "Callable[[list[Entry], BinaryIO], None]",
) -> None:
    path = destination.write(label, entries, functools.partial(fill, entries))
    output.result["files"].append({"path": path, "runs": [entry.label for entry in entries]})
    output.say(path)


@command(paths=("[RUN...]", f"{_RUNS[1]} Default: evidence."))
def plot(
    output: Output,
    *paths: Path,
    out: Annotated[Path, "A folder, or for one picture its file."] = Path("plots"),
    format: Annotated[Literal["png", "svg"] | None, "Default: the ending of --out, else png."] = None,
    together: Annotated[bool, "Draw all the axes of a run in one picture."] = False,
) -> None:
    """Draw each run, with its repeats overlaid, and a contact sheet of each recording."""
    from acquire.review.ledger import runs_by_tape
    from acquire.review.outputs import Destination
    from acquire.review.plot import draw_group, draw_imported, draw_recording, draw_runs, drawing

    file_format = _format(format, out, ("png", "svg"), ("pdf", "jpg", "jpeg"))
    entries = _with_data(output, or_evidence(paths), recordings_too=True, together=together)
    limbs, entries = _set_apart(entries, together=together)
    # Over its repeats, an aborted run's gaps and marks would seem to be theirs.
    alone = [entry for entry in entries if not entry.is_run or entry.record["abort"]]
    groups = runs_by_tape(entry for entry in entries if entry.is_run and not entry.record["abort"])
    groups += [[entry] for entry in alone]
    destination = Destination(out, f".{file_format}", len(groups) + len(limbs))

    def draw_limb(limb: "list[Entry]", file: BinaryIO) -> None:
        with drawing(file, file_format) as figure:
            draw_group(figure, limb)

    def draw(group: "list[Entry]", file: BinaryIO) -> None:
        with drawing(file, file_format) as figure:
            if group[0].is_run:
                draw_runs(figure, group)
            elif group[0].is_imported:
                draw_imported(figure, group[0])
            else:
                draw_recording(figure, group[0])

    for limb in limbs:
        _write(output, destination, f"{limb[0].label}_together", limb, draw_limb)
    for group in groups:
        _write(output, destination, group[0].label + (f"+{len(group) - 1}" if len(group) > 1 else ""), group, draw)


@command(paths=_RUNS)
def export(
    output: Output,
    *paths: Path,
    out: Annotated[Path, "A folder, or for one run its file."] = Path("exports"),
    format: Annotated[Literal["csv", "mcap"] | None, "Default: the ending of --out, else csv."] = None,
    together: Annotated[bool, "Write all the axes of a run into one file."] = False,
) -> None:
    """Write each run as a table or as MCAP, at the joint output and in SI units."""
    from acquire.review.export import write_csv, write_group_csv, write_imported_csv
    from acquire.review.outputs import Destination

    if (file_format := _format(format, out, ("csv", "mcap"))) == "mcap":
        with needing("mcap"):
            from acquire.review.mcap_export import write_mcap
    entries = _with_data(output, paths, recordings_too=False, together=together, with_films=file_format == "mcap")
    limbs, entries = _set_apart(entries, together=together)
    destination = Destination(out, f".{file_format}", len(entries) + len(limbs))

    def tabulate_limb(limb: "list[Entry]", file: BinaryIO) -> None:
        write_group_csv([entry.load() for entry in limb], file)

    def tabulate(alone: "list[Entry]", file: BinaryIO) -> None:
        (entry,) = alone
        if entry.is_imported:
            write_imported_csv(entry.load_imported(), file)
        else:
            write_csv(entry.load(), entry.verdict.name, file)

    for limb in limbs:
        _write(
            output,
            destination,
            f"{limb[0].label}_together",
            limb,
            tabulate_limb if file_format == "csv" else write_mcap,
        )
    for entry in entries:
        _write(output, destination, entry.label, [entry], tabulate if file_format == "csv" else write_mcap)
