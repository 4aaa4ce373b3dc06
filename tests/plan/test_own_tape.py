import math

import numpy as np
import pytest

from acquire.bench.steps import build_step, find_kind
from acquire.errors import BadInput
from acquire.plan.tape_text import tape_sha256
from tests.support.bench import station

CLEAN = "time_s,position_rad\n0,0\n0.5,0.125\n1.25,0.25\n2,0.1\n2.5,0\n"


def tape_of(folder, text, encoding="utf-8"):
    (folder / "my.csv").write_bytes(text.encode(encoding))
    return build_step(find_kind("tape"), station(14), {"can_id": 14, "file": folder / "my.csv"}).runs[""]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.upper().replace("\n", "\r\n"), "utf-8-sig"),
        ("Plate test, Größe 2,\n,\n" + CLEAN.replace("\n", "\n,\n"), "cp1252"),
        ("sep=;\n" + CLEAN.replace(",", "; "), "utf-8"),
        ('"Time (s)","Position [rad]"\n"0","0"\n"0,5","0,125"\n"1,25","0,25"\n"2","0,1"\n"2,5","0"', "utf-8"),
        ("n,pos_mrad,t_ms,comment\n1,0,7000,go\n2,125,7500,\n3,250,8250,top\n4,1e2,9000,\n5,0,9500,", "utf-8"),
    ],
)
def test_a_spreadsheets_file_plays_the_same_as_a_clean_one(tmp_path, text, encoding):
    assert tape_sha256(tape_of(tmp_path, text, encoding)) == tape_sha256(tape_of(tmp_path, CLEAN))


@pytest.mark.parametrize(("unit", "value"), [("deg", 18), ("°", 18), ("rev", 0.05), ("rad", math.pi / 10)])
def test_the_header_gives_the_unit(tmp_path, unit, value):
    tape = tape_of(tmp_path, f"t (s),Position ({unit})\n0,0\n1,{value}\n2,0\n")
    assert tape.position_rad.max() == pytest.approx(math.pi / 10, abs=1e-6)


def test_it_passes_through_every_row_and_overshoots_none(tmp_path):
    tape = tape_of(tmp_path, CLEAN)
    played = tape.position_rad[tape.spans[1].rows]
    assert played[[0, 200, 500, 800, 1000]] == pytest.approx([0, 0.125, 0.25, 0.1, 0])
    assert (played.min(), played.max()) == (0, 0.25)


def test_a_file_that_starts_away_from_the_origin_is_approached_and_left(tmp_path):
    tape = tape_of(tmp_path, "time_s,position_rad,feedforward_nm\n0,0.2,0.1\n1,0.3,0.1\n")
    assert [span.label for span in tape.spans] == ["rest", "approach", "load", "file", "unload", "return", "rest"]
    assert set(tape.feedforward_nm[tape.spans[3].rows]) == {0.1}


def test_given_velocities_are_the_ones_sent(tmp_path):
    t_s = np.linspace(0, 2, 21)
    rows = zip(t_s, 0.1 * (1 - np.cos(math.pi * t_s)), 18 * np.sin(math.pi * t_s), strict=True)
    tape = tape_of(tmp_path, "time_s,position_rad,velocity_deg_s\n" + "".join(f"{t},{p},{v}\n" for t, p, v in rows))
    assert tape.velocity_rad_s[tape.spans[1].start + 200] == pytest.approx(0.1 * math.pi, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time_s,position\n0,0\n1,0.1\n", "line 1: 'position' names no unit"),
        ("0,0\n1,0.1\n", "no header row"),
        ("time_s,position_rad,position_deg\n0,0,0\n1,0,0\n", "two columns"),
        ("time_s,position_rad\n0,0\n0,5,0,1\n", "line 3 has more cells"),
        ("time_s,position_rad\n0,0\n\n1,\n", "line 4: position_rad is empty"),
        ("time_s,position_rad\n0,0\n1,nan\n", "line 3: position_rad is 'nan'"),
        ("time_s,position_rad\n0,0\n1,0.1\n1,0\n", "line 4: the time does not increase"),
        ("time_s;position_rad\n0;0\n1,5;0.1\n2,5;0\n", "line 3: '0.1' uses another decimal mark"),
        ("time_ms;position_deg\n0;0\n1,000;5\n2,000;0\n", "decimals or thousands"),
        ("time_s,position_rad,velocity_rad_s\n0,0,0\n0.1,0.1,0.01\n0.2,0,0\n", "line 4: the velocity disagrees"),
        ("time_s,position_rad,torque_nm\n0,0,0\n1,0,0\n", "is 'torque_nm' to be sent?"),
        ("time_s,position_rad\n0,0\n2,0.6\n4,0\n", "the limit is 0.5 rad"),
        ("time_s,position_rad\n0,0\n0.01,0.3\n4,0\n", "line 2: the speed changes faster"),
        ("time_s,position_rad\n0,0\n#REF!,0.1\n2,0\n", "line 3: time_s is '#REF!'"),
        ("time_s,position_rad\n0,0\n1,0.1\ntime_s,position_rad\n0,0\n1,0\n", "line 4: a second table"),
        ("time (min),position (rad)\n0,0\n1,0\n", "names no unit"),
        ("time_ms;position_deg\n0;0\n1.000;15\n2.000;0\n", "could mark thousands"),
        ("time_s,position_rad,tau_ff_nm\n0,0,0\n1,0,0\n", "to be sent?"),
        ("time_s,position_rad,ff_nm\n0,0,0\n0.01,0,0.5\n1,0,0\n", "the limit is 10 N·m/s"),
        ("time_s,position_rad\n0,0\n99999,0\n", "3600 s at most"),
    ],
)
def test_what_is_ambiguous_or_unsafe_is_refused_by_line_and_cause(tmp_path, text, words):
    with pytest.raises(BadInput) as raised:
        tape_of(tmp_path, text)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("shape", "decimals"), [(lambda t: 0.2 * np.sin(math.pi * t), 6), (lambda t: 0.1 * (1 - np.cos(math.pi * t)), 3)]
)
def test_a_flying_start_and_rounded_numbers_are_evened_out_within_2_mrad(tmp_path, shape, decimals):
    t_s = np.linspace(0, 2, 801)
    tape = tape_of(tmp_path, "time_s,position_rad\n" + "".join(f"{t:.4f},{shape(t):.{decimals}f}\n" for t in t_s))
    played = tape.position_rad[tape.spans[1].rows]
    margin = (len(played) - len(t_s)) // 2
    assert np.abs(played[margin:][: len(t_s)] - shape(t_s)).max() < 0.0025


def test_feedforward_may_not_push_a_one_sided_station_at_its_stop(bench, tmp_path):
    (tmp_path / "push.csv").write_text("time_s,position_rad,feedforward_nm\n0,0,-0.5\n1,0,-0.5\n")
    outcome = bench.run("tape", "--file", "push.csv", can_id=1)
    assert (outcome.exit, "toward the stop" in outcome.error) == (2, True)
