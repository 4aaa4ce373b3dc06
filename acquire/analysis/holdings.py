"""What a scorecard's folder holds already, and what becomes of each motor in it when others are scored."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from acquire.analysis.curves.saved import curves_file
from acquire.analysis.history import history_file, read_histories, round_file, write_rounds
from acquire.analysis.results import Results, read_stamped
from acquire.analysis.robot.export import logs_file
from acquire.analysis.subject import stem_of
from acquire.analysis.twin.ladder import is_model_name

REPORT, SPLIT = "report.html", "split.json"
_STEM = re.compile(r"can\d+(_simulated)?|imported_.+")
Head = dict[str, Any]  # One of an index's `stations`.
Key = tuple[int, bool]


def identified_file(stem: str) -> str:
    return f"identified/{stem}.json"


class Holdings:
    """It refuses at once if a file is in the way. `keys` and `imported_stems` are the motors that will be scored."""

    def __init__(self, results: Results, keys: Collection[Key], imported_stems: Collection[str]) -> None:
        self._results, self._scored = results, keys
        self._heads = _listed(results.former) if results.former else list(_unlisted(results))
        self.histories = read_histories(results.folder)
        self._all_keys = {*keys, *map(_key, self._heads), *self.histories}
        stems = {*map(self.stem, keys), *imported_stems}
        self._staying = [
            head
            for head in self._heads
            if head["stem"] not in stems and _key(head) not in keys
            if identified_file(head["stem"]) in results.former_files
        ]
        results.kept = self._rounds_that_stay().union(*map(_files_of, self._staying))
        histories = [history_file(self.stem(key)) for key in (*keys, *self.histories)]
        results.check([REPORT, SPLIT, *histories, *(name for stem in sorted(stems) for name in self._needed(stem))])

    def stem(self, key: Key) -> str:
        """A real motor has the plain name, whether it is in the evidence or only in the folder."""
        return stem_of(key, self._all_keys)

    def _needed(self, stem: str) -> list[str]:
        scenes = [path for path in self._results.folder.glob("twins/*.xml") if path.name.startswith(f"{stem}_")]
        names = [f"twins/{path.name}" for path in scenes if is_model_name(path.stem.removeprefix(f"{stem}_"))]
        return [*_files_of({"stem": stem}), *names]

    def _rounds_that_stay(self) -> set[str]:
        """All but those that are written again, perhaps under another name."""
        rewritten = {
            each.entry["file"]
            for key, rounds in self.histories.items()
            for each in rounds
            if key in self._scored or each.entry["file"] != round_file(self.stem(key), each.sha256)
        }
        rounds = (name for name in self._results.former_files if name.startswith("rounds/"))
        return {name for name in rounds if name not in rewritten and not name.endswith("_history.json")}

    def keep_others(self, scored: Sequence[Head]) -> list[Head]:
        """The motors that stay in place. If one must give up its names, the former scorecard is copied."""
        histories = {
            key: write_rounds(self.stem(key), rounds, self._results)
            for key, rounds in self.histories.items()
            if key not in self._scored
        }
        present = [_identity(head) for head in (*scored, *self._staying)]
        self._results.copies_former |= any(_identity(head) not in present for head in self._heads)
        return [
            head | ({"history": histories[_key(head)]} if _key(head) in histories else {}) for head in self._staying
        ]


def _key(head: Head) -> Key:
    return head["can_id"], head["simulated"]


def _identity(head: Head) -> tuple[object, ...]:
    """Motors that take turns on one bench share its CAN id."""
    return *_key(head), head["name"], head.get("setup"), (head.get("board") or {}).get("serial")


def _files_of(head: Head) -> list[str]:
    scenes = (model.get("scene") for model in head.get("models", {}).values())
    return [identified_file(stem := head["stem"]), logs_file(stem), curves_file(stem), *filter(None, scenes)]


def _listed(index: dict[str, Any]) -> list[Head]:
    heads = [*index.get("stations", ()), *index.get("kept", ())]
    keys = set(map(_key, heads))
    return [head if "stem" in head else head | {"stem": stem_of(_key(head), keys)} for head in heads]


def _unlisted(results: Results) -> Iterator[Head]:
    """The twins of a folder that has lost its index."""
    results.inherit(f"rounds/{path.name}" for path in sorted(results.folder.glob("rounds/can*")) if read_stamped(path))
    for path in sorted(results.folder.glob("identified/*.json")):
        if _STEM.fullmatch(path.stem) and "terms" in (identified := read_stamped(path)):
            head = {key: identified.get(key) for key in ("can_id", "simulated", "name", "setup")} | {"stem": path.stem}
            results.inherit(_files_of(head))
            yield head
