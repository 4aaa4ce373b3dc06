"""What a scorecard's folder holds already, and what becomes of each motor in it when others are scored."""

import re
from collections.abc import Collection, Iterator, Sequence

from acquire.data.dataset import stem_of
from acquire.judge.ladder import is_model_name
from acquire.review.results import Results, read_stamped
from acquire.scorecard.history import continued, read_histories, saved_history
from acquire.scorecard.names import REPORT, SPLIT, curves_file, history_file, identified_file, logs_file, round_file
from acquire.twin.schema import Json, MotorKey

_STEM = re.compile(r"can\d+(_simulated)?|imported_.+")


class Holdings:
    """It refuses at once if a file is in the way. `keys` are the motors that will be scored."""

    def __init__(self, results: Results, keys: Collection[MotorKey]) -> None:
        self._results, self._scored = results, keys
        self._listings = _listed(results.former) if results.former else list(_unlisted(results))
        self.histories = read_histories(results.folder)
        self._all_keys = {*keys, *map(key_of, self._listings), *self.histories}
        stems = set(map(self.stem, keys))
        self._staying = [
            listing
            for listing in self._listings
            if listing["stem"] not in stems and key_of(listing) not in keys
            if identified_file(listing["stem"]) in results.former_files
        ]
        results.kept = self._rounds_that_stay().union(*map(_files_of, self._staying))
        histories = [history_file(self.stem(key)) for key in (*keys, *self.histories)]
        results.check([REPORT, SPLIT, *histories, *(name for stem in sorted(stems) for name in self._needed(stem))])

    def stem(self, key: MotorKey) -> str:
        """A real motor has the plain name, whether it is in the evidence or only in the folder."""
        return stem_of(key, self._all_keys)

    def _needed(self, stem: str) -> list[str]:
        scenes = [path for path in self._results.folder.glob("twins/*.xml") if path.name.startswith(f"{stem}_")]
        names = [f"twins/{path.name}" for path in scenes if is_model_name(path.stem.removeprefix(f"{stem}_"))]
        return [*_files_of({"stem": stem}), *names]

    def _rounds_that_stay(self) -> set[str]:
        """All but those that are written again, perhaps under another name."""
        rewritten = {
            entry.file
            for key, rounds in self.histories.items()
            for entry, _ in rounds
            if key in self._scored or entry.file != round_file(self.stem(key), entry.twin_sha256)
        }
        rounds = (name for name in self._results.former_files if name.startswith("rounds/"))
        return {name for name in rounds if name not in rewritten and not name.endswith("_history.json")}

    def keep_others(self, scored: Sequence[Json]) -> list[Json]:
        """The motors that stay in place. If one must give up its names, the former scorecard is copied."""
        histories = {}
        for key in (key for key in self.histories if key not in self._scored):
            history, files = saved_history(self.stem(key), continued(self.histories[key], ()))
            histories[key] = [entry.model_dump() for entry in history]
            self._results.files |= files
        present = [_identity(listing) for listing in (*scored, *self._staying)]
        self._results.copies_former |= any(_identity(listing) not in present for listing in self._listings)
        return [
            listing | ({"history": histories[key_of(listing)]} if key_of(listing) in histories else {})
            for listing in self._staying
        ]


def key_of(listing: Json) -> MotorKey:
    return listing["name"] if listing["can_id"] is None else listing["can_id"], listing["simulated"]


def _identity(listing: Json) -> tuple[object, ...]:
    """Motors that take turns on one bench share its CAN id."""
    return *key_of(listing), listing["name"], listing.get("setup"), (listing.get("board") or {}).get("serial")


def _files_of(listing: Json) -> list[str]:
    scenes = (model.get("scene") for model in listing.get("models", {}).values())
    return [identified_file(stem := listing["stem"]), logs_file(stem), curves_file(stem), *filter(None, scenes)]


def _listed(index: Json) -> list[Json]:
    listings = [*index.get("stations", ()), *index.get("kept", ())]
    keys = set(map(key_of, listings))
    return [
        listing if "stem" in listing else listing | {"stem": stem_of(key_of(listing), keys)} for listing in listings
    ]


def _unlisted(results: Results) -> Iterator[Json]:
    """The twins of a folder that has lost its index."""
    results.inherit(f"rounds/{path.name}" for path in sorted(results.folder.glob("rounds/*")) if read_stamped(path))
    for path in sorted(results.folder.glob("identified/*.json")):
        if _STEM.fullmatch(path.stem) and "terms" in (identified := read_stamped(path)):
            listing = {key: identified.get(key) for key in ("can_id", "simulated", "name", "setup")} | {
                "stem": path.stem
            }
            results.inherit(_files_of(listing))
            yield listing
