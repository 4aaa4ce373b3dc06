"""`recover` on snapshots of a run's files that are cut, zero-filled, garbled and mixed.

`journal1` holds what the first release wrote: the files of a run and of a recording, with their earlier JSONs.
"""

import os
import random
import shutil
import threading
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import acquire
from acquire.evidence import frames, recover_run, syncing
from acquire.evidence.files import RunFiles, file_sha256
from acquire.evidence.journal import Journal
from acquire.evidence.layout import Layout
from acquire.evidence.leftovers import leftover_journals
from acquire.evidence.record import read_record, write_record
from acquire.evidence.recording import STAMP_DTYPE, RecordingWriter
from acquire.evidence.recovery import recover
from acquire.evidence.rows import ROW_DTYPE
from acquire.evidence.verdict import judge
from acquire.evidence.writer import RunWriter
from acquire.review.ledger import read_ledger
from acquire.review.verify import audit

RELEASED = Path(__file__).parent / "journal1"
EARLIER_JSONS = ("planned", "running")
SEEDS = 30


def released(name):
    return {path.name.removeprefix(f"{name}."): path.read_bytes() for path in RELEASED.glob(f"{name}.*")}


def snapshots(bench, *arguments, **more):
    """Every state of a run's files, by ending; the earlier JSONs by their status."""
    seen, update, remove = {}, RunWriter.update, Journal.remove

    def updating(self, **facts):
        update(self, **facts)
        seen[facts["status"]] = self.files.json.read_bytes()

    with bench.monkeypatch.context() as patch:
        patch.setattr(RunWriter, "update", updating)
        patch.setattr(Journal, "remove", lambda self: seen.update(journal=self.path.read_bytes()) or remove(self))
        bench.tape("--rate-hz", 50, "--name", "run", "--out", "made", *arguments, **more)
    seen |= {ending: Path(f"made/run.{ending}").read_bytes() for ending in ("json", "npz", "tape.csv")}
    shutil.rmtree("made")
    return seen


@pytest.fixture(params=["today's", "released"])
def run(request, bench):
    return released("run") if request.param == "released" else snapshots(bench, "--inject", "lose@1")


@pytest.fixture(params=["today's", "released"])
def film(request):
    seen = released("film")
    if request.param == "released":
        return seen
    files, facts = RunFiles(Path(), "film"), read_record(RELEASED / "film.running")
    writer = RecordingWriter(files, Journal(files.journal, STAMP_DTYPE), facts)
    with os.fdopen(writer.begin(), "wb") as file, np.load(RELEASED / "film.npz") as npz:
        for index, picture in enumerate(npz["frames"]):
            frames.write_frame(file.fileno(), index, picture)
            stamp = (*(npz[name][index] for name in STAMP_DTYPE.names[:-1]), zlib.crc32(picture))
            writer.journal.write(index, np.array(stamp, STAMP_DTYPE).tobytes())
    seen = {"running": files.json.read_bytes(), "journal": files.journal.read_bytes()}
    seen["frames"] = files.frames.read_bytes()
    writer.end()
    writer.seal()
    return seen | {"json": files.json.read_bytes(), "npz": files.npz.read_bytes()}


def lay_out(folder, name, seen, **changes):
    """An ending that is None is left out."""
    Path(folder).mkdir(parents=True)
    for ending, content in (seen | changes).items():
        if content is not None and ending not in EARLIER_JSONS:
            Path(folder, f"{name}.{ending}").write_bytes(content)
    return RunFiles(Path(folder), name)


def rows_of(path, names=None):
    with np.load(path) as npz:
        columns = [npz[name] for name in names or npz.files]
    return [b"".join(column[index : index + 1].tobytes() for column in columns) for index in range(len(columns[0]))]


def facts_of(files):
    aside = ("npz_sha256", "json_sha256", "recovered", "damage")
    return {key: value for key, value in read_record(files.json).items() if key not in aside}


def contents(folder):
    return [path.read_bytes() for path in Path(folder).iterdir()]


def spoilt(content, rng):
    at, size = rng.randrange(len(content)), rng.choice([128, 512, 4096])
    size = min(size, len(content) - at)
    return rng.choice(
        [
            content,
            content[:at],
            content[:at] + bytes(len(content) - at),
            content + bytes(size),
            content[:at] + bytes(size) + content[at + size :],
            content[:at] + rng.randbytes(size) + content[at + size :],
            rng.randbytes(size) + content[size:],
        ]
    )


def untouched(original, now, count):
    """The journal's rows whose bytes are as they were. Its header is two or three lines of text."""
    start = len(b"".join(original.splitlines(keepends=True)[: 1 if original.startswith(b"acquire journal 1") else 3]))
    size = (len(original) - start) // count
    places = [slice(start + row * size, start + (row + 1) * size) for row in range(count)]
    return [row for row, place in enumerate(places) if original[place] == now[place]]


def test_no_sound_row_is_lost_and_no_false_row_is_sealed(run):
    whole = lay_out("whole", "run", run).npz
    # Without checksums, damage that ends within `t_s` can leave it wrong by less than a microsecond.
    names = [name for name in np.load(whole).files if name != "t_s" or b"journal 2" in run["journal"][:20]]
    truth, true_s = rows_of(whole, names), np.load(whole)["t_s"]
    for seed in range(SEEDS):
        rng = random.Random(seed)
        journal, npz = spoilt(run["journal"], rng), rng.choice([None, run["npz"], spoilt(run["npz"], rng)])
        json = run[rng.choice([*EARLIER_JSONS, "json"])]
        files = lay_out(f"{seed}", "run", run, journal=journal, npz=npz, json=json)
        sound = range(len(truth)) if npz == run["npz"] else untouched(run["journal"], journal, len(truth))
        try:
            recovered = recover(files.journal)
        except acquire.BadInput:
            assert (len(sound), files.journal.read_bytes()) == (0, journal), seed
            continue
        kept = contents(files.folder)
        assert npz is None or npz in kept, seed
        if not run["journal"].startswith(journal):
            assert journal in kept, seed
            assert recovered.damage, seed
        assert not leftover_journals(files.folder), seed
        (entry,) = read_ledger([files.folder]).entries
        assert entry.damage + audit(entry) == [], seed
        sealed = [truth.index(row) for row in rows_of(files.npz, names)] if entry.has_data else []
        assert set(sound) <= set(sealed), seed
        assert sealed == sorted(set(sealed)), seed
        assert not sealed or np.allclose(np.load(files.npz)["t_s"], true_s[sealed], 0, 1e-6), seed
        assert entry.verdict.name != "usable" or len(sealed) == len(truth), seed


def test_no_sound_frame_is_lost_and_no_false_frame_is_sealed(film):
    whole = lay_out("whole", "film", film).npz
    truth, pictures = rows_of(whole), rows_of(whole, ["frames"])
    for seed in range(SEEDS):
        rng = random.Random(seed)
        journal, at = spoilt(film["journal"], rng), rng.randrange(len(film["frames"]))
        shots = rng.choice([film["frames"], film["frames"][:at], film["frames"] + bytes(500)])
        if journal == film["journal"] and b"journal 2" in journal[:20]:
            shots = spoilt(film["frames"], rng)
        npz = rng.choice([None, None, film["npz"], film["npz"][: max(at, 100)]])
        shots = None if npz and rng.random() < 0.5 else shots
        json = film[rng.choice(["running", "json"])]
        files = lay_out(f"{seed}", "film", film, journal=journal, frames=shots, npz=npz, json=json)
        recovered = recover(files.journal)
        there = [index for index, picture in enumerate(pictures) if picture in (shots or b"") + (npz or b"")]
        timed = there if npz == film["npz"] else set(there) & set(untouched(film["journal"], journal, len(truth)))
        sealed, kept = rows_of(files.npz), contents(files.folder)
        assert {truth[index] for index in timed} <= set(sealed), seed
        assert all(any(pictures[index] in content for content in kept) for index in there), seed
        for row, wall in zip(sealed, np.load(files.npz)["wall"], strict=True):
            assert row in truth or (np.isnan(wall) and row[: len(pictures[0])] in pictures), seed
        if not film["journal"].startswith(journal):
            assert journal in kept, seed
            assert recovered.damage, seed
        (entry,) = read_ledger([files.folder]).entries
        assert entry.damage + audit(entry) == [], seed
        assert entry.verdict.name != "usable" or sealed == truth, seed


def by_another_python(name, seen):
    """The same columns, in a zip whose headers are not those that this Python writes."""
    files = lay_out("other", name, seen)
    with zipfile.ZipFile(files.npz, "a") as archive:
        archive.comment = b"another release"
    write_record(files.json, read_record(files.json) | {"npz_sha256": file_sha256(files.npz)})
    return seen | {"json": files.json.read_bytes(), "npz": files.npz.read_bytes()}


@pytest.mark.parametrize(("left", "is_anothers"), [(None, False), (0, False), (5000, False), (None, True)])
def test_a_lost_npz_is_made_again_exactly(bench, run, left, is_anothers):
    run = by_another_python("run", run) if is_anothers else run
    whole = lay_out("whole", "run", run)
    files = lay_out("ev", "run", run, npz=None if left is None else run["npz"][:left])
    outcome = bench.acquire("recover", "ev")
    assert (outcome.exit, outcome.result["runs"][0]["verdict"], files.journal.exists()) == (0, "usable", False)
    assert (rows_of(files.npz), np.load(files.npz).files) == (rows_of(whole.npz), np.load(whole.npz).files)
    assert facts_of(files) == facts_of(whole)
    assert [bool(entry.copy_of) for entry in read_ledger([whole.folder, files.folder]).entries] == [False, True]
    assert (run["json"] in contents("ev"), bench.acquire("verify", "ev").exit) == (True, 0)


def test_a_recording_that_another_python_sealed_is_made_again_exactly(bench, film):
    film = by_another_python("film", film)
    whole, files = lay_out("whole", "film", film), lay_out("ev", "film", film, npz=None)
    assert bench.acquire("recover", "ev").exit == 0
    assert (rows_of(files.npz), judge(read_record(files.json))) == (rows_of(whole.npz), judge(read_record(whole.json)))
    assert (film["json"] in contents("ev"), bench.acquire("verify", "ev").exit) == (True, 0)


@pytest.mark.parametrize("gains", [{}, None])
@pytest.mark.parametrize("has_npz", [False, True])
def test_a_run_whose_json_says_planned_is_recovered_and_can_be_reviewed(bench, gains, has_npz):
    bench.station(14, gains=gains, limits={"breakaway_nm": None})  # Or the board's own gains are refused.
    run = snapshots(bench)
    true = read_record(lay_out("whole", "run", run).json)
    lay_out("ev", "run", run, json=run["planned"], npz=run["npz"] if has_npz else None)
    outcome = bench.acquire("recover", "ev")
    assert (outcome.reason, outcome.record["rows"]) == ("killed", true["rows"])
    assert outcome.record["origin_rev"] == pytest.approx(true["origin_rev"], abs=1e-6)
    assert outcome.record["gains"]["kp_scale"] == pytest.approx(true["gains"]["kp_scale"])
    assert [bench.acquire(command, "ev").exit for command in ("runs", "verify", "floor", "export")] == [0] * 4


def test_damage_is_named_and_one_bad_journal_does_not_stop_the_others(bench, run):
    garbled = run["journal"][:5000] + random.Random(0).randbytes(1000) + run["journal"][6000:]
    lay_out("ev/a", "run", run, json=run["json"][:900], npz=None)
    lay_out("ev/b", "run", run, json=run["running"], npz=None, journal=b"acquire journal 9\n" + bytes(500))
    files = lay_out("ev/c", "run", run, npz=None, journal=garbled)
    outcome = bench.acquire("recover", "ev")
    assert [each["problem"] for each in outcome.result["problems"]] == ["unrecovered", "unrecovered", "damaged"]
    assert (outcome.exit, "Upgrade" in outcome.error, len(list(Path("ev").glob("*/run.journal")))) == (1, True, 2)
    for text in (outcome.screen, outcome.record["damage"][0], judge(outcome.record).figure):
        assert "rows are damaged" in text
    assert {garbled, run["json"]} <= set(contents(files.folder))


def test_a_better_copy_of_the_journal_improves_on_an_earlier_recovery(run):
    files = lay_out("ev", "run", run, json=run["running"], npz=None, journal=run["journal"][:5000])
    recover(files.journal)
    files.journal.write_bytes(run["journal"])
    recover(files.journal)
    whole = lay_out("whole", "run", run).npz
    assert rows_of(files.npz, np.load(whole).files) == rows_of(whole)
    assert (read_record(files.json)["stop_confirmed"], files.journal.exists()) == (True, False)


@pytest.mark.parametrize("swapped", ["journal", "npz"])
def test_a_file_of_another_run_is_refused_and_nothing_changes(bench, run, swapped):
    lay_out("ev", "run", run, **{"json": run["running"], "npz": None, swapped: snapshots(bench)[swapped]})
    before = contents("ev")
    assert (bench.acquire("recover", "ev").exit, contents("ev")) == (1, before)


def test_a_block_from_another_run_or_another_place_is_not_sealed(bench):
    run, other = snapshots(bench), snapshots(bench)
    stride = Layout.parse(run["journal"]).stride_bytes
    journal = bytearray(run["journal"])
    journal[4000:6000] = other["journal"][4000:6000]
    journal[9000:11000] = run["journal"][9000 + 20 * stride : 11000 + 20 * stride]
    files = lay_out("ev", "run", run, json=run["running"], npz=None, journal=journal)
    recover(files.journal)
    truth = rows_of(lay_out("whole", "run", run).npz)
    assert rows_of(files.npz) == [truth[row] for row in untouched(run["journal"], journal, len(truth))]


def test_a_column_that_a_later_release_added_is_nan(bench, run, monkeypatch):
    monkeypatch.setattr(recover_run, "ROW_DTYPE", np.dtype([*ROW_DTYPE.descr, ("later_c", "<f4")]))
    lay_out("ev", "run", run, json=run["running"], npz=None)
    assert np.isnan(bench.acquire("recover", "ev").rows["later_c"]).all()
    assert bench.acquire("verify", "ev").exit == 0


def test_what_is_not_our_journal_is_left_alone_and_hangs_nothing(bench):
    elsewhere = lay_out("elsewhere", "run", released("run"), npz=None)
    Path("ev/folder.journal").mkdir(parents=True)
    Path("ev/link.journal").symlink_to(elsewhere.journal.absolute())
    Path("ev/diary.journal").write_text("Dear diary")
    Path("ev/short.journal").write_text("acq")
    Path("ev/empty.journal").touch()
    for name in ("pipe.journal", "diary.json", "can14_tape.json"):
        os.mkfifo(f"ev/{name}")
    before = set(Path("ev").iterdir())
    assert bench.text("recover", "ev") == (0, "Nothing to recover.\n")
    outcome = bench.tape("--rate-hz", 50, "--out", "ev")
    assert (outcome.exit, "killed" in outcome.screen) == (0, False)
    assert [bench.acquire(command, "ev").exit for command in ("runs", "verify")] == [0, 0]
    assert before < set(Path("ev").iterdir())


def test_a_slow_sync_holds_up_nobody_and_its_failure_is_raised(monkeypatch):
    answered = threading.Event()

    def failing(_):
        answered.wait()
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(syncing, "SYNC_EVERY_S", 0.0)
    monkeypatch.setattr(os, "fsync", failing)
    syncer, before = syncing.Syncer(), set(threading.enumerate())
    with Path("file").open("wb") as file:
        for _ in range(3):
            syncer.sync_if_due(file.fileno())
        (thread,) = set(threading.enumerate()) - before
        answered.set()
        thread.join()
        with pytest.raises(OSError, match="Input/output"):
            syncer.sync_if_due(file.fileno())


def test_a_runs_journal_is_synced(bench, monkeypatch):
    synced, fsync = threading.Event(), os.fsync

    def noting(descriptor):
        if Path(f"/proc/self/fd/{descriptor}").readlink().name.startswith("can14_tape.journal"):
            synced.set()
        fsync(descriptor)

    monkeypatch.setattr(syncing, "SYNC_EVERY_S", 0.0)
    monkeypatch.setattr(os, "fsync", noting)
    assert bench.tape("--rate-hz", 50).exit == 0
    assert synced.wait(60)
