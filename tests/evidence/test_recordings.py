import numpy as np
import pytest

from acquire.evidence import frames
from acquire.evidence.recording import STAMP_DTYPE, recording_figures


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
