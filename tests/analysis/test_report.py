"""The report in a real browser, on a rack with one worn motor, one untested class and one wrong ratio."""

import json
import re
import shlex
import shutil
import statistics
from pathlib import Path

import pytest
from filelock import FileLock

from acquire.cli import main
from acquire.scorecard.into_a_robot import finding_and_remedy
from acquire.scorecard.result import MotorResult
from acquire.twin.schema import SavedTwin
from tests.support.browser import CUT_OFF, VIEWS, drawn, read_on_a_phone, visiting
from tests.support.camera import the_camera
from tests.support.few_terms import fitting_few_terms
from tests.support.robot_models import WALKER
from tests.support.troubled_rack import UNTESTED, WORN, WRONG_RATIO, take

pytestmark = pytest.mark.slow

PENDULUM = 8
HOSTILE = """</script><img src=x onerror="document.title='owned'"> {{ 7*7 }} <b>bold</b>"""
_TEST = {"kind": "multisine", "duration_s": 4, "repeat": 3}
STEPS = [
    {"kind": "friction", "plateau_s": 1.5, "note": HOSTILE},
    {"kind": "gravity", "sweeps": 1},
    {"kind": "chirp", "duration_s": 6, "f0_hz": 1},
    {"kind": "multisine", "role": "train", "duration_s": 10, "rests": 2},
    _TEST | {"seed": 1, "speed_share": 0.12, "travel_share": 0.5},
    _TEST | {"seed": 2},
    _TEST | {"seed": 3, "speed_share": 0.5, "rests": 2},
    {
        "kind": "sine",
        "freq_hz": 1.3,
        "cycles": 2,
        "amplitude_rad": 0.2,
        "kp_scale": 0.25,
        "kd_scale": 0.25,
        "repeat": 3,
    },
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, worker_id):
    """Made once, for all the workers."""
    base = tmp_path_factory.getbasetemp()
    root = (base if worker_id == "master" else base.parent) / "rack"
    with FileLock(f"{root}.lock"):
        if not (root / "out/report.html").exists():
            root.mkdir()
            with the_camera():
                for can_id in (WRONG_RATIO, WORN, UNTESTED, PENDULUM):
                    take(root, can_id, [step | {"rate_hz": 200} for step in STEPS])
            words = "--evidence", root / "evidence", "--stations", root / "stations", "--out", root / "out"
            with fitting_few_terms():
                assert main.run(["scorecard", *map(str, words)]) == 0
    return root / "out"


@pytest.fixture
def visit(folder):
    with visiting(folder / "report.html") as open_page:
        yield open_page


def saved(folder, can_id):
    return next(it for it in json.loads((folder / "scorecard.json").read_text())["stations"] if it["can_id"] == can_id)


def shown(page, selector):
    return [each.strip() for each in page.locator(f"{selector} >> visible=true").all_text_contents()]


@pytest.mark.parametrize("scripts", [True, False])
def test_the_first_screen_names_each_fault_and_its_motor(visit, scripts):
    page = visit(java_script_enabled=scripts)
    for can_id, words in ((WRONG_RATIO, "Wrong ratio"), (WORN, "has drifted"), (UNTESTED, "soft gains")):
        card = page.locator(f".card[data-motor=can{can_id}]")
        assert words in card.inner_text()
        assert card.bounding_box()["y"] + card.bounding_box()["height"] < 900
    assert "output_per_board = 1.25" in page.locator(f".card[data-motor=can{WRONG_RATIO}]").inner_text()
    states = shown(page, ".card .state b")
    assert states == sorted(states, key=["Needs work", "Incomplete", "Ready"].index)


def test_a_click_on_a_motor_filters_every_view_and_the_address_keeps_it(visit):
    page = visit()
    page.locator("table").get_by_role("link", name=f"CAN {WORN}").first.click()
    for view in VIEWS:
        drawn(page).click(f"[data-set-view={view}]")
        assert set(re.findall(r"CAN (\d)", drawn(page).locator("main").inner_text())) == {str(WORN)}, view
    page.reload()
    assert shown(drawn(page), "[aria-current]") == ["A motor"]
    assert f"SIMULATE0000000{WORN}" in page.locator("main").inner_text()
    page.go_back()
    assert shown(drawn(page), "[aria-current]") == ["Over time"]


def test_tables_sort_by_keyboard_and_what_has_no_figure_stays_last(visit):
    page = visit("view=motor")
    table = page.locator("table:has(th:has-text('floor, mrad')) >> visible=true")
    button = table.get_by_role("button", name="Sort by floor, mrad")
    for descending in (False, True):
        button.press("Enter")
        cells = table.locator("tbody td:nth-of-type(4)").all_text_contents()
        floors = [float(each) for each in cells if each != "—"]
        assert len(set(floors)) > 2
        assert floors == sorted(floors, reverse=descending)
        assert cells[len(floors) :] == ["—"] * (len(cells) - len(floors))


def test_a_hostile_note_stays_text_and_tests_have_names(visit):
    page = visit(f"view=motor&motor=can{WORN}")
    text = page.locator("main").inner_text()
    assert (HOSTILE in text, page.title(), page.locator("img").count()) == (True, "Twin scorecard", 0)
    assert "sine 1.3 Hz, 0.2 rad, ¼ gains" in text


def test_a_drag_zooms_in_and_any_two_models_are_drawn(visit):
    page = visit(f"view=motor&motor=can{PENDULUM}")
    page.locator("select[name=b] >> visible=true").select_option("without_gravity")
    chart = drawn(page).locator("[data-chart=traces] svg.marks >> visible=true").first
    assert "without_gravity" in chart.text_content()
    box = chart.bounding_box()
    page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 0.5 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 0.5 * box["height"], steps=4)
    page.mouse.up()
    from_s, to_s = (float(drawn(page).locator(f"[name={it}] >> visible=true").input_value()) for it in ("from", "to"))
    points = page.locator("[data-chart=traces] > div >> visible=true").nth(1).evaluate("e => e.chart.spec.data.values")
    assert 1 < from_s <= min(each["t"] for each in points) < max(each["t"] for each in points) <= to_s < 4.5


def test_the_drawn_error_is_the_one_that_was_scored(visit, folder):
    page = visit(f"view=motor&motor=can{PENDULUM}&b=full")
    name = page.locator("select[name=run] >> visible=true").input_value()
    points = page.locator("[data-chart=traces] > div >> visible=true").nth(1).evaluate("e => e.chart.spec.data.values")
    card = saved(folder, PENDULUM)
    largest_mrad = 1e3 * card["models"]["full"]["runs"][name]["angle_rad"]["max"]
    assert max(abs(each["y"]) for each in points) == pytest.approx(largest_mrad, rel=0.05)


def test_the_friction_curve_of_a_pendulum_is_its_friction_and_not_its_weight(folder):
    physics = json.loads((folder / f"curves/can{PENDULUM}_curves.json").read_text())["physics"]
    assert set(physics) == {"friction_by_speed", "friction_by_load", "ripple", "gain_db", "phase_deg", "envelope"}
    for curve in physics["friction_by_speed"].values():  # It has 0.012 N·m of friction, and weighs 0.3.
        sliding = [(x, y) for x, y in zip(curve["x"], curve["y"], strict=True) if 0.1 < abs(x) < 1]
        assert [y * x / abs(x) for x, y in sliding] == pytest.approx([0.014] * len(sliding), abs=0.007)
        assert len(sliding) > 6


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_fits_a_phone_and_opens_with_its_answer(folder, scheme):
    texts = read_on_a_phone(folder / "report.html", color_scheme=scheme)
    openings = {"overview": "Of 4: 2 in need of work", "leaderboard": "Best model", "benches": "Its worst is"}
    openings |= {
        "ladder": "Its terms take it from",
        "parameters": "Measured:",
        "time": "drifted",
        "motor": "Needs work",
    }
    assert [view for view, words in openings.items() if words not in texts[view][:500]] == []
    assert "friction" in texts["benches"].splitlines()


def test_the_leaderboard_agrees_with_the_gate_and_ranks_every_model(visit, folder):
    page, card = visit("view=leaderboard"), saved(folder, PENDULUM)
    medians = [float(each) for each in shown(page, ".rank > summary .value")]
    assert (medians == sorted(medians), shown(page, ".rank > summary span > b:not(:empty)")[-1]) == (True, "bare")
    assert [row.locator(".strip i").count() for row in page.locator(".rank >> visible=true").all()] == [4] * len(
        medians
    )
    assert "No model of it can be trusted" in page.locator(f".podium[data-motor=can{WRONG_RATIO}]").inner_text()
    page.locator("[name=unroll] >> visible=true").check()
    page.reload()
    row = drawn(page).locator(f".rank[data-model=full] tr:has-text('CAN {PENDULUM}') >> visible=true")
    assert float(row.locator(".value").inner_text()) == pytest.approx(card["worst_multiple"], rel=0.05)
    assert "gravity 0.3" in row.inner_text()
    page = visit(f"view=leaderboard&motor=can{PENDULUM}")
    ranked = dict(
        zip(
            shown(page, ".rank > summary span > b:not(:empty)"),
            map(float, shown(page, ".rank > summary .value")),
            strict=True,
        )
    )
    best, lead, simplest = shown(page, ".podium dd")
    first, second, *_ = ranked
    assert (best.startswith(first), lead.endswith(second)) == (True, True)
    assert simplest.startswith(next((name for name in card["models"] if ranked.get(name, 9) <= 1.5), "none"))


def test_a_wrong_ratio_refuses_the_terms_and_fails_the_gate(visit, folder):
    terms = json.loads((folder / f"identified/can{WRONG_RATIO}.json").read_text())["terms"]
    assert [terms[name]["status"] for name in ("inertia", "coulomb", "camera_ratio")] == ["refused"] * 2 + ["measured"]
    assert saved(folder, WRONG_RATIO)["gate"] == "fail"
    assert "It fails whatever" in shown(visit(f"view=benches&motor=can{WRONG_RATIO}"), ".answer")[0]
    assert shown(visit(f"view=leaderboard&motor=can{WRONG_RATIO}"), ".podium dd")[-1] == "none"
    page = visit(f"view=parameters&motor=can{WRONG_RATIO}")
    assert [shown(page, f"[data-figure={name}] summary small") for name in ("inertia", "coulomb")] == [["refused"]] * 2


def test_a_worn_motor_opens_on_its_state_its_worst_scored_run_and_what_was_left_out(visit, folder):
    page, runs = visit(f"view=motor&motor=can{WORN}"), saved(folder, WORN)["runs"]
    first_panel, drifted = shown(page, "article > .panel")[0], sum(run["drifted"] for run in runs)
    assert (first_panel.startswith("Needs work"), f"{drifted} of its {len(runs)} runs" in first_panel) == (True, True)
    assert f"{drifted} runs from before the drift" in page.locator("main").inner_text()
    worst = max((run for run in runs if run["floor_mrad"]), key=lambda run: run["error_mrad"] / run["floor_mrad"])
    assert (page.locator("select[name=run] >> visible=true").input_value(), worst["drifted"]) == (worst["name"], False)


def test_friction_over_time_shows_the_wear_and_keeps_the_order(visit):
    page = visit("view=time")
    points = {
        can_id: page.locator(f"[data-chart=friction][data-of=can{can_id}]").evaluate("e => e.chart.spec.data.values")
        for can_id in (WORN, WRONG_RATIO)
    }
    before, after = (statistics.median(it["friction_nm"] for it in points[WORN] if it["sitting"] == n) for n in (1, 2))
    assert (before, after) == pytest.approx((0.044, 1.4 * 0.044), rel=0.25)  # The plant's, but for its viscous part.
    assert after > 1.2 * before
    for own in points.values():
        assert [it["began"] for it in own] == sorted(it["began"] for it in own)


def test_motors_sort_by_a_figure_and_the_address_keeps_the_order(visit):
    for view, name in (("parameters", "coulomb"), ("ladder", "without_coulomb")):
        page = visit(f"view={view}")
        for descending in (False, True):
            page.locator(f"[data-figure={name}] button").click()
            page.reload()
            cells = shown(drawn(page), f"[data-figure={name}] td {'.value' if view == 'parameters' else ''}")
            figures = [float(each) for each in cells if each != "—"]
            assert (len(set(figures)) > 2, figures) == (True, sorted(figures, reverse=descending))
        orders = page.locator(".by-motor tr >> visible=true").evaluate_all(
            "rows => rows.map((row) => [...row.cells].map((cell) => cell.dataset.motor).join())"
        )
        assert len(set(orders)) == 1


@pytest.mark.parametrize("is_touch", [False, True])
def test_a_drag_that_ends_outside_zooms_and_the_figures_follow(visit, folder, is_touch):
    page = visit(f"view=motor&motor=can{PENDULUM}&b=friction", 400 if is_touch else 1400, has_touch=is_touch)
    name = page.locator("select[name=run] >> visible=true").input_value()
    scored_mrad = 1e3 * saved(folder, PENDULUM)["models"]["friction"]["runs"][name]["angle_rad"]["rms"]
    chart = page.locator("[data-chart=traces] svg.marks >> visible=true").first
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    drag(page, box["x"] + 0.7 * box["width"], box["x"] + box["width"] + 12, box["y"] + 0.5 * box["height"], is_touch)
    assert 1 < float(drawn(page).locator("[name=from] >> visible=true").input_value()) < 4
    _, whole, zoomed = shown(page, ".errors tr:has(td:text-is('friction')) td")
    assert (float(whole), zoomed != whole) == (pytest.approx(scored_mrad, rel=0.01), True)
    assert re.match(r"At [\d.]+ s: .*friction misses by", *shown(page, ".readout"))
    page.locator("[data-set-run] >> visible=true").first.click()
    assert drawn(page).locator("select[name=b] >> visible=true").input_value() == "friction"


def drag(page, from_x, to_x, y, is_touch):
    if not is_touch:
        page.mouse.move(from_x, y)
        page.mouse.down()
        page.mouse.move(to_x, y, steps=4)
        page.mouse.up()
        return
    finger = page.context.new_cdp_session(page)
    for kind, places in (("Start", [from_x]), ("Move", [(from_x + to_x) / 2]), ("Move", [to_x]), ("End", [])):
        finger.send(
            "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": [{"x": x, "y": y} for x in places]}
        )


def test_a_tap_shows_what_a_hover_would(visit):
    page = visit("view=ladder", 400, has_touch=True)
    page.locator("[data-chart=ladder] .role-mark.mark-symbol path").last.tap()
    assert ("floors" in page.locator("#vg-tooltip-element.visible").inner_text(), "motor=" in page.url) == (True, False)
    page = visit(f"view=benches&motor=can{PENDULUM}", 400, has_touch=True)
    page.locator(".dots summary >> visible=true").first.tap()
    assert len(shown(page, ".dots p")) >= 3


def test_every_view_prints_whole_from_the_dark(visit):
    for view in VIEWS:
        page = visit(f"view={view}", color_scheme="dark")
        page.evaluate("addEventListener('resize', (event) => event.stopImmediatePropagation(), true)")  # As on paper.
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 718, "height": 1000})
        assert page.evaluate(CUT_OFF) == [], view
        legends = page.locator(".role-legend-label text").evaluate_all(
            "all => all.map((it) => getComputedStyle(it).fill)"
        )
        assert set(legends) <= {"rgb(27, 31, 36)"}
    assert legends
    assert page.evaluate("getComputedStyle(document.querySelector('.strip i')).printColorAdjust") == "exact"


def test_a_filter_is_plain_to_see_and_an_unknown_motor_shows_no_other(visit):
    page = visit("view=motor&motor=can99")
    assert ("no motor “can99”" in shown(page, ".notice")[0], shown(page, "article")) == (True, [])
    page = visit(f"view=parameters&motor=can{WORN}")
    assert shown(page, ".notice span") == [f"Only CAN {WORN} is shown."]
    page.get_by_role("button", name="Show all motors").click()
    drawn(page).locator("[data-figure=coulomb] td:last-child summary").click()
    assert (shown(page, ".notice"), page.evaluate(CUT_OFF)) == ([], [])


def test_each_command_of_the_cards_and_checks_runs_as_copied(visit, folder, bench, few_terms):
    shutil.copytree(folder.parent, "rack", ignore=shutil.ignore_patterns("out"))
    page = visit()
    assert [card.locator("code").count() for card in page.locator("[data-view=overview] .card").all()] == [1] * 4
    commands = page.locator("[data-view=overview] .card code, [data-view=motor] td code").all_text_contents()
    of_each_kind = {tuple(words[1:2]): words for words in map(shlex.split, reversed(commands))}
    assert {"campaign", "scorecard", "multisine", "swing", "staircase", "identify"} <= {
        kind for (kind,) in of_each_kind
    }
    for words in of_each_kind.values():
        words = [word.replace(str(folder.parent), "rack") for word in words[1:]]
        hurried = () if words[0] == "scorecard" else ("--fast", "--countdown", 0)
        is_long = words[0] == "identify"  # A fault ends it, once it is seen to move.
        hurried += ("--inject", "fault:33@1") if is_long else ()
        with the_camera():
            outcome = bench.acquire(*words, *hurried)
        assert outcome.exit == (4 if is_long else 0), (words, outcome.result["error"])
    (newest,) = json.loads(Path(f"can{WORN}_newest/scorecard.json").read_text())["stations"]
    assert newest["drift"] is None


@pytest.mark.parametrize("export_over_twin", [0.5, 5.0])
def test_a_ready_card_says_how_good_the_export_is_and_its_command_runs(folder, bench, export_over_twin):
    card = saved(folder, PENDULUM)
    for name, score in card["models"]["mujoco"]["runs"].items():
        score["angle_rad"]["rms"] = export_over_twin * card["models"]["full"]["runs"][name]["angle_rad"]["rms"]
    twin = SavedTwin.model_validate_json((folder / f"identified/can{PENDULUM}.json").read_text())
    finding, remedy = finding_and_remedy(MotorResult.model_validate(card), twin)
    assert ("export does not, at" in finding, "whole twin" in remedy) == (export_over_twin > 1,) * 2
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    Path("robot.xml").write_text(WALKER)
    assert bench.acquire(*shlex.split(remedy.rpartition(": acquire ")[2])).exit == 0


def test_the_page_is_drawn_from_the_saved_json_alone(folder):
    from acquire.report.page import report_html

    files = {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*.json")}
    assert report_html(files) == (folder / "report.html").read_text()
