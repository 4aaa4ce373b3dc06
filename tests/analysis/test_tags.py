import math
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import acquire
from tests.support.camera import the_camera

SINE = "sine --cycles 1 --freq-hz 0.6 --amplitude-rad 0.5"


def run_of(bench, words, can_id=14):
    return acquire.load(bench.run(*words.split(), "--rate-hz", 200, "--out", "evidence", can_id=can_id).paths[0])


def filmed(bench, runs, shafts, *, px=80, tilt_rad=0.6, ids=(5, 6), **more):
    from acquire.sim.scene import Tag
    from tests.support.films import film

    tags = [Tag(number, px, tilt_rad) for number, _ in zip(ids, shafts, strict=False)]
    film(Path("evidence/film"), runs, tags, lambda wall: [shaft(wall) for shaft in shafts], **more)
    outcome = bench.acquire("tags", "--evidence", "evidence")
    assert outcome.exit == 0, outcome.error
    return outcome


def shaft(run, **more):
    from tests.support.films import shaft_of

    return shaft_of(run, **more)


def covers(term, truth):
    return term["status"] == "measured" and term["low"] <= truth <= term["high"]


@pytest.mark.slow
def test_a_filmed_staircase_gives_the_backlash_and_the_twin_gains_it(bench):
    bench.station(14, sim={"tag_tilt_rad": 0.7, "camera_latency_s": 0.07, "start_rad": 3.0})
    with the_camera():
        run_of(bench, "staircase --levels 3 --hold-s 0.5 --camera")
    bench.tape("--rate-hz", 100, "--out", "evidence")
    (motor,) = bench.acquire("tags", "--evidence", "evidence").result["motors"]
    terms = motor["terms"]
    for name, truth, within in (
        ("camera_ratio", 1, 0.005),
        ("camera_latency", 0.07, 0.005),
        ("backlash", 0.0035, 8e-4),
    ):
        assert covers(terms[name], truth), name
        assert terms[name]["value"] == pytest.approx(truth, abs=within), name
    assert (terms["camera_ratio"]["verdict"], terms["backlash"]["lower_bound"]) == ("confirmed", False)
    assert terms["backlash"]["arcmin"]["value"] == pytest.approx(terms["backlash"]["value"] * 3437.75, rel=1e-4)
    assert {path.name for path in Path("tags").glob("[!.]*")} == {"tags.json", "mapping.png", motor["picture"]}

    assert bench.acquire("scorecard", "--evidence", "evidence").result["stations"][0]["frame_by_camera"] == "confirmed"
    assert 'name="backlash"' in Path("scorecard/twins/can14_backlash.xml").read_text()
    assert '"role": "backlash"' in Path("scorecard/split.json").read_text()
    assert "held, going up" in Path("scorecard/curves/can14_curves.json").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("can_id", "lower_bound"), [(14, True), (21, False)])
def test_with_no_drag_only_a_weight_that_reverses_takes_up_the_play(bench, can_id, lower_bound):
    bench.station(can_id, sim={"backlash_rad": 0.006, "output_drag_nm": 0.0 if lower_bound else 0.003})
    wall, output_rad = [], []

    def watch(adapter):
        board = next(each for each in adapter.boards if each.station.can_id == can_id)
        board.on_moved = lambda now_s, angle_rad: (wall.append(now_s), output_rad.append(angle_rad))

    flags = ["--levels", 6, "--hold-s", 0.5, "--amplitude-rad", 0.5, "--rate-hz", 100, "--out", "evidence"]
    outcome = bench.run("staircase", *flags, can_id=can_id, prepare=watch)
    run = acquire.load(outcome.paths[0])
    first = np.flatnonzero(run.raw["cmd_mode"] == 10)[0]
    epoch_s = run.raw["wall"][first] - next(frame.t_s for frame in outcome.wire if frame.is_motion)
    seen = filmed(bench, [run], [lambda now: np.interp(now - 0.04 - epoch_s, wall, output_rad)], fps=15)
    backlash = seen.result["motors"][0]["terms"]["backlash"]
    assert backlash["lower_bound"] is lower_bound
    assert ("only a lower bound" in seen.screen) is lower_bound
    assert backlash["low"] < 0.006 if lower_bound else covers(backlash, 0.006)


def test_a_wrong_gear_ratio_is_caught_through_whole_turns_a_lost_tag_and_dropped_frames(bench):
    run = run_of(bench, SINE, can_id=21)

    def cover(t_s, picture):
        if 2.3 < t_s < 2.9:
            picture[:, 120:170] = 90

    turning = shaft(run, ratio=-10, latency_s=0.09)
    outcome = filmed(bench, [run], [turning], spoil=cover, kept=lambda t_s: round(t_s * 30) % 7)
    terms = outcome.result["motors"][0]["terms"]
    assert covers(terms["camera_ratio"], 10)
    assert covers(terms["camera_latency"], 0.09)
    assert terms["camera_ratio"]["verdict"] == "contradicted"
    assert "CONTRADICTS output_per_board = 1: it implies 10" in outcome.screen


@pytest.mark.slow
def test_two_tags_that_move_at_once_each_find_their_motor(bench):
    runs = [run_of(bench, SINE), run_of(bench, "tape --speed fast", can_id=11)]
    # Only in virtual time can one host run both at once.
    assert runs[1].raw["wall"][0] < runs[0].raw["wall"][-1]
    result = filmed(bench, runs, [shaft(run) for run in runs], px=70, tilt_rad=0.05).result
    assert {motor["can_id"]: motor["tag"] for motor in result["motors"]} == {14: "4x4-5", 11: "4x4-6"}
    assert all(covers(motor["terms"]["camera_ratio"], 1) for motor in result["motors"])
    assert [len(row["tags"]) for row in result["mapping"]] == [2, 2]


def test_an_output_that_turns_a_tenth_of_what_the_station_says_is_caught(bench):
    run = run_of(bench, "tape --speed fast", can_id=1)
    ratio = filmed(bench, [run], [shaft(run, ratio=0.1)]).result["motors"][0]["terms"]["camera_ratio"]
    assert (ratio["verdict"], ratio["implied_output_per_board"]) == ("contradicted", pytest.approx(0.01, rel=0.03))


@pytest.mark.slow
def test_the_results_of_other_runs_are_kept_and_an_edited_picture_is_refused(bench):
    first = run_of(bench, "tape --speed fast", can_id=1)
    filmed(bench, [first], [shaft(first)])
    before = {path.name: path.read_bytes() for path in Path("tags").glob("[!.]*")}
    shutil.rmtree("evidence")
    second = run_of(bench, "tape --speed fast")
    assert filmed(bench, [second], [shaft(second)]).result["kept_copy"] == "tags/kept/1"
    assert {path.name: path.read_bytes() for path in Path("tags/kept/1").iterdir()} == before
    Path("tags/mapping.png").write_text("mine")
    assert (bench.acquire("tags", "--evidence", "evidence").exit, Path("tags/mapping.png").read_text()) == (2, "mine")


def test_the_middle_of_a_sine_gives_the_ratio_and_no_latency(bench):
    run = run_of(bench, "sine --cycles 6 --freq-hz 1.5 --amplitude-rad 0.3", can_id=21)
    outcome = filmed(bench, [run], [shaft(run, latency_s=0.042)], kept=lambda t_s: 2.5 < t_s < 4.5)
    terms = outcome.result["motors"][0]["terms"]
    assert (covers(terms["camera_ratio"], 1), terms["camera_latency"]["status"]) == (True, "refused")


@pytest.mark.slow
def test_a_knock_to_the_camera_is_not_taken_for_backlash(bench):
    run = run_of(bench, "staircase --levels 4 --hold-s 0.5 --amplitude-rad 0.2")
    turn_wall, own = run.raw["wall"][run.position_rad.argmax()], shaft(run)
    outcome = filmed(bench, [run], [lambda wall: own(wall) + 0.004 * (wall > turn_wall)], fps=15)
    assert outcome.result["motors"][0]["terms"]["backlash"]["status"] == "refused"


def test_a_tag_that_only_resembles_the_run_is_not_taken_for_its_own(bench):
    run = run_of(bench, SINE)
    own = shaft(run)
    result = filmed(bench, [run], [lambda wall: own(wall) + 0.06 * math.sin(5 * wall)]).result
    assert result["motors"] == []
    assert "follows only loosely" in result["mapping"][0]["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "options", "reason"),
    [
        (SINE, {"fps": 4}, "Too few frames"),
        (SINE, {"px": 21, "tilt_rad": 0.1}, "too small"),
        (SINE, {"px": 10}, "too small"),
        (SINE.replace("0.5", "0.025"), {}, "Too short a sweep"),
        (SINE, {"ids": (5, 5)}, "Two tags have the id"),
    ],
)
def test_too_little_is_refused_with_the_reason(bench, words, options, reason):
    run = run_of(bench, words)
    outcome = filmed(bench, [run], [shaft(run)] * len(options.get("ids", "5")), **{"fps": 12} | options)
    assert outcome.result["motors"] == []
    assert reason in outcome.result["mapping"][0]["reason"]
    assert reason in outcome.screen


def test_with_no_recording_it_says_how_to_get_one(bench):
    run_of(bench, SINE)
    outcome = bench.acquire("tags", "--evidence", "evidence")
    assert (outcome.exit, Path("tags").exists()) == (2, False)
    assert "--camera" in outcome.error


@pytest.mark.parametrize("family", ["4x4", "5x5", "6x6", "original", "april36h11"])
def test_a_tag_of_any_family_is_found_to_a_twentieth_of_a_pixel(family):
    import cv2

    from acquire.vision.detect import FAMILIES, TagFinder

    marker = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(FAMILIES[family]), 23, 504)
    move = cv2.getRotationMatrix2D((252, 252), 17, 1) + np.array([[0, 0, 230.3], [0, 0, 221.6]])
    large = cv2.warpAffine(marker, move, (960, 960), borderValue=255)
    picture = cv2.cvtColor(cv2.resize(large, (160, 160), interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2BGR)
    corners = dict(TagFinder(list(FAMILIES)).find(picture))[family, 23]
    truth = (np.array([[0, 0, 1], [504, 0, 1], [504, 504, 1], [0, 504, 1]]) - [0.5, 0.5, 0]) @ move.T
    assert np.abs(corners - ((truth + 0.5) / 6 - 0.5)).max() < 0.05


def picture_of(tags, side_px):
    import cv2

    from acquire.vision.detect import FAMILIES

    markers = [
        cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(FAMILIES[family]), number, side_px)
        for family, number in tags
    ]
    row = np.pad(np.hstack([np.pad(each, 15, constant_values=255) for each in markers]), 70, constant_values=90)
    turned = cv2.warpAffine(row, cv2.getRotationMatrix2D((70, 70), -7, 1), row.shape[::-1], borderValue=90)
    return cv2.cvtColor(cv2.GaussianBlur(turned, (0, 0), 0.8), cv2.COLOR_GRAY2BGR)


@pytest.mark.parametrize("side_px", [80, 160])
def test_each_square_is_one_tag_though_all_families_are_looked_for(side_px):
    from acquire.vision.detect import FAMILIES, TagFinder

    finder = TagFinder(list(FAMILIES))
    for tags in ([("4x4", 23), ("5x5", 23)], [("4x4", 5), ("4x4", 5)], [("7x7", 2), ("mip36h12", 4)]):
        assert sorted(tag for tag, _ in finder.find(picture_of(tags, side_px))) == tags


def test_a_square_that_opencv_reads_several_times_is_the_tag_that_it_looks_like(monkeypatch):
    from acquire.vision.detect import TagFinder

    finder = TagFinder(["4x4", "5x5", "mip36h12"])
    detect = TagFinder(["5x5"])._detector.detectMarkersMultiDict

    def as_before_opencv_5(grey):
        square = detect(grey)[0][0]
        return [square, square, square + 0.5, np.roll(square, 1, axis=1)], [48, 9, 9, 59], (), [0, 1, 1, 2]

    monkeypatch.setattr(finder, "_detector", SimpleNamespace(detectMarkersMultiDict=as_before_opencv_5))
    assert [tag for tag, _ in finder.find(picture_of([("5x5", 9)], 80))] == [("5x5", 9)]
