import pytest

from acquire.errors import BadInput
from acquire.plan.rack import Rack
from acquire.plan.station_file import load_station

MINIMAL = """can_id = 14
name = "plate"
[frame]
board_ratio = 0.1
[limits]
cap_nm = 1
max_speed_rad_s = 6.0
amplitude_rad = 0.5
"""


def load(folder, text, encoding="utf-8"):
    (folder / "can14.toml").write_bytes(text.encode(encoding))
    return load_station(Rack(folder), 14)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    assert load(tmp_path, ("# N·m\n" + MINIMAL).replace("\n", "\r\n"), encoding) == load(tmp_path, MINIMAL)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("cap_nm", "cap_nn", "unknown key limits.cap_nn. Did you mean cap_nm?"),
        ("cap_nm = 1", "", "limits.cap_nm is missing"),
        ("cap_nm = 1", "cap_nm = nan", "limits.cap_nm = NaN"),
        ("cap_nm = 1", "cap_nm = inf", "limits.cap_nm = Infinity"),
        ("cap_nm = 1", "cap_nm = -1", "limits.cap_nm = -1"),
        ("cap_nm = 1", "cap_nm = true", "limits.cap_nm = true"),
        ("cap_nm = 1", 'cap_nm = "1"', "limits.cap_nm"),
        ("cap_nm = 1", "cap_nm = 1,0", "line 6"),
        ("cap_nm = 1", 'cap_nm = 1\nserial = "x"', "It belongs at the top"),
        ("cap_nm = 1", 'cap_nm = 1\nside = "up"', "'positive'"),
        ("cap_nm = 1", 'cap_nm = 1\nside = "positive"\ncontinuous = true', "continuous = true needs"),
        ("can_id = 14", "can_id = 15", "can_id is 15"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, old, new, words):
    with pytest.raises(BadInput, match=r"can14\.toml") as raised:
        load(tmp_path, MINIMAL.replace(old, new))
    assert words in str(raised.value)


def test_the_minimal_station_runs(bench):
    bench.station(14).write_text(MINIMAL)
    outcome = bench.tape()
    assert outcome.exit == 0
    assert outcome.record["gains"]["kp_scale"] == 1.0
    assert "sets no [gains]" in outcome.screen


def test_listing_shows_the_good_stations_and_names_the_bad(bench):
    bench.station(14, limits={"sied": "both"})
    (bench.stations / "CAN7.toml").write_text("")
    outcome = bench.acquire("stations")
    assert outcome.exit == 2
    assert "Did you mean side?" in outcome.error
    assert "CAN7.toml is never read" in outcome.error
    assert [each["can_id"] for each in outcome.result["stations"]] == [1, 4, 11, 12, 13, 15, 21]
