import os
import zlib

import numpy as np
import pytest

import acquire
from acquire.evidence import frames
from acquire.evidence.files import RunFiles
from acquire.evidence.journal import Journal
from acquire.evidence.layout import Layout
from acquire.evidence.record import read_record
from acquire.evidence.recording import STAMP_DTYPE, RecordingWriter, recording_figures
from acquire.evidence.recovery import recover
from acquire.evidence.verdict import judge


def stamps(slots, *, late=None, jump_from=None):
    """As with no metadata: numbered by the host, and so without gaps."""
    rows = np.zeros(len(slots), STAMP_DTYPE)
    rows["frame_number"] = np.arange(len(slots))
    rows["wall"] = rows["arrival_wall"] = 1e9 + np.maximum(np.array(slots) / 29.97, late or 0)
    if jump_from:
        rows["wall"][jump_from:] += 5
    return rows


def test_a_drop_that_the_frame_numbers_miss_shows_in_the_times():
    figures = recording_figures(stamps([*range(40), *range(42, 3000)]), 30)
    assert figures["gaps"] == [{"after_frame": 39, "dropped": 2}]


def test_late_frames_and_a_clock_that_jumps_are_no_drops():
    burst = [(20 <= slot < 24) * (0.8 + slot / 1e5) for slot in range(99)]
    assert recording_figures(stamps(range(99), late=burst), 30)["dropped_frames"] == 0
    jumped = recording_figures(stamps(range(99), jump_from=90), 30)
    assert (jumped["dropped_frames"], jumped["doubtful_stamps"]) == (0, 9)


@pytest.mark.parametrize("count", [0, 3])
def test_sealing_cuts_a_half_frame_and_can_be_done_again(tmp_path, count):
    pictures, path = np.random.default_rng(0).integers(0, 255, (4, 6, 8, 3), np.uint8), tmp_path / "film"
    with path.open("wb") as file:
        for index in range(count + 1):
            frames.write_frame(file.fileno(), index, pictures[index])
        file.truncate(path.stat().st_size - 5)
    assert frames.whole_frames(path, pictures[0].nbytes) == count
    for _ in range(2):
        frames.seal(path, pictures[:count].shape, {"wall": np.arange(count)})
        with np.load(path) as npz:
            assert (np.array_equal(npz["frames"], pictures[:count]), len(npz["wall"])) == (True, count)


def test_frames_lost_at_either_end_are_drops_too():
    figures = recording_figures(stamps(range(5, 50)), 30, 1e9 - 0.01, 1e9 + 2)
    assert figures["gaps"] == [{"after_frame": -1, "dropped": 4}, {"after_frame": 44, "dropped": 10}]
    assert recording_figures(stamps(range(60)), 30, 1e9 - 0.033, 1e9 + 2)["dropped_frames"] == 0


@pytest.mark.parametrize(("rate_hz", "verdict"), [(29.97, "usable"), (25, "too-many-gaps")])
def test_a_camera_that_runs_slow_is_not_usable(rate_hz, verdict):
    timing = recording_figures(stamps(np.arange(300) * 29.97 / rate_hz), 30)
    record = {"type": "recording", "status": "complete", "npz_sha256": "0", "abort": None, "stream": {"fps": 30}}
    assert judge(record | {"timing": timing}).name == verdict


@pytest.fixture
def killed(tmp_path):
    """What ten frames leave when both processes die."""
    files = RunFiles(tmp_path, "film")
    facts = {"kind": "record", "command_id": "c", "note": "", "can_id": None, "simulated": True, "run": None}
    facts["stream"] = {"width": 8, "height": 6, "fps": 30}
    writer = RecordingWriter(files, Journal(files.journal, STAMP_DTYPE), facts)
    rows = stamps(range(10))
    with os.fdopen(writer.begin(), "wb") as file:
        for index in range(10):
            frames.write_frame(file.fileno(), index, picture := np.full((6, 8, 3), index, np.uint8))
            rows["picture_crc32"][index] = zlib.crc32(picture)
    writer.journal.write(0, rows.tobytes())
    writer.journal.close()
    return files


def test_frames_whose_times_a_power_cut_took_are_kept(killed):
    lost = 6 * Layout(**read_record(killed.json)["journal"]).stride_bytes
    killed.journal.write_bytes(killed.journal.read_bytes()[:-lost] + bytes(lost))
    record = read_record(recover(killed.journal).json)
    assert (record["timing"]["frames"], record["timing"]["untimed_frames"]) == (4, 6)
    wall, pictures = zip(*acquire.load_frames(killed.json), strict=True)
    assert [picture.max() for picture in pictures] == list(range(10))
    assert np.isnan(wall).tolist() == [False] * 4 + [True] * 6


@pytest.mark.parametrize("spoil", [lambda files: files.npz.touch(), lambda files: files.frames.unlink()])
def test_recover_keeps_the_journal_if_the_frames_are_not_as_they_were_left(killed, spoil):
    spoil(killed)
    with pytest.raises(acquire.BadInput):
        recover(killed.journal)
    assert killed.journal.exists()


@pytest.mark.parametrize("sealed", [False, True])
def test_a_recording_that_lost_its_json_fails_verification(bench, killed, sealed):
    if sealed:
        recover(killed.journal)
        killed.npz.write_bytes(killed.npz.read_bytes()[:500])
    killed.json.unlink()
    outcome = bench.acquire("verify", killed.folder)
    assert (outcome.exit, "film.json is missing" in outcome.screen) == (1, True)
