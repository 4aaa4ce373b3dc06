"""Whether every file matches its hash."""

from collections.abc import Sequence

from acquire.scorecard.result import Case, Check

RANK = 10


def is_needed(case: Case) -> bool:
    return True


def checks(case: Case) -> dict[str, Check]:
    return {"evidence_whole": _check(case)}


def _check(case: Case) -> Check:
    remedy = "Restore the files from a copy, or move them away. acquire verify names them."
    entries, films = case.dataset.entries, case.dataset.damaged_films
    own = {entry.files.json for entry in entries}
    own_films = [film for film in films if film.files.folder / (film.record.get("run") or "") in own]
    if damaged := [entry.label for entry in (*entries, *own_films) if entry.damage]:
        return Check("failed", f"Damaged, and left out: {_some(damaged)}.", remedy)
    if unowned := [film.label for film in films if not film.record.get("run")]:
        return Check("undecided", f"Too damaged to say which motor it is of: {_some(unowned)}.", remedy)
    return Check("passed", "Every file matches its hash.")


def _some(names: Sequence[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")
