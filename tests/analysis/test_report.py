"""The report in a real browser, on a rack with one worn motor, one untested class and one wrong ratio."""

import json
import re
from pathlib import Path

import pytest

from acquire.cli import main
from tests.support.browser import chromium, drawn
from tests.support.camera import the_camera
from tests.support.troubled_rack import UNTESTED, WORN, WRONG_RATIO, take

pytestmark = pytest.mark.slow

PENDULUM = 8
HOSTILE = """</script><img src=x onerror="document.title='owned'"> {{ 7*7 }} <b>bold</b>"""
VIEWS = ("overview", "benches", "ladder", "parameters", "time", "motor")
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
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("rack")
    with the_camera():
        for can_id in (WRONG_RATIO, WORN, UNTESTED, PENDULUM):
            take(root, can_id, [step | {"rate_hz": 200} for step in STEPS])
    words = "scorecard", "--evidence", root / "evidence", "--stations", root / "stations", "--out", root / "out"
    assert main.run([*map(str, words)]) == 0
    return root / "out"


@pytest.fixture
def visit(folder):
    """Any error in the console, and any request, fails the test."""
    trouble, address = [], (folder / "report.html").as_uri()

    def open_page(where="", width=1400, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.on("console", lambda message: trouble.append(message.text) if message.type == "error" else None)
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: None if request.url.startswith(address) else trouble.append(request.url))
        page.set_default_timeout(120_000)
        page.goto(f"{address}#{where}")
        return drawn(page) if options.get("java_script_enabled", True) else page

    with chromium() as browser:
        yield open_page
    assert trouble == []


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
    (card,) = (it for it in json.loads((folder / "scorecard.json").read_text())["stations"] if it["can_id"] == PENDULUM)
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
def test_every_view_fits_a_phone_and_has_no_stray_word(visit, scheme):
    for view in VIEWS:
        page = visit(f"view={view}", 400, color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= 400, view
        assert not re.search(r"\b(nan|NaN|None|null|undefined)\b", page.locator("main").inner_text()), view


def test_the_page_is_drawn_from_the_saved_json_alone(folder):
    from acquire.report.page import report_html

    files = {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*.json")}
    assert report_html(files) == (folder / "report.html").read_text()
