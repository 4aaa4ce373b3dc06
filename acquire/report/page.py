"""The report: one page that fetches nothing, so that it can be mailed and kept."""

import base64
import functools
import gzip
import hashlib
import json
import subprocess
import sys
from collections.abc import Mapping
from importlib import resources

import jinja2

from acquire.errors import AcquireError
from acquire.judge.classes import in_words
from acquire.report import answers
from acquire.report.benches import Scale, bench_of
from acquire.report.leaderboard import podium_of, up_the_ladder
from acquire.report.motor import MotorView
from acquire.report.parameters import parameter_groups
from acquire.review.results import Results
from acquire.scorecard import wording
from acquire.scorecard.cache import stage
from acquire.scorecard.names import INDEX, REPORT, curves_file, identified_file
from acquire.scorecard.result import Index
from acquire.twin.reach import range_words
from acquire.twin.schema import SavedTwin

_OWN_SCRIPTS = ("tables.js", "charts.js", "pointer.js", "traces.js", "views.js")
_BUNDLE = """import resource, sys, vl_convert
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sys.stdout.buffer.write(vl_convert.javascript_bundle(None).encode())"""
_MOST_BUNDLING_S = 120


def draw_report(results: Results) -> None:
    """Into a folder whose twins are saved."""
    try:
        results.amend(REPORT, report_html(results.files).encode(errors="replace"))
    except Exception as error:
        cause = str(error) if isinstance(error, AcquireError) else f"{error!r}."
        raise AcquireError(f"The twins are saved in {results.folder}, but the report is not drawn: {cause}") from error


def report_html(files: Mapping[str, bytes]) -> str:
    """From the JSON files of a scorecard alone, by their names within its folder."""
    index = Index.model_validate(json.loads(files[INDEX]))
    twins = (SavedTwin.model_validate(json.loads(files[identified_file(result.stem)])) for result in index.stations)
    motors = sorted(map(MotorView, index.stations, twins), key=lambda motor: motor.urgency)
    own = "\n".join((resources.files(__package__) / "scripts" / name).read_text("utf-8") for name in _OWN_SCRIPTS)
    scripts = [*filter(None, [chart_library()]), own]
    pages = templates()
    pages.globals |= {
        "wording": wording,
        "range_words": range_words,
        "twin_grade": index.twin_grade,
        "scale": Scale.of(motors),
    }
    rungs = up_the_ladder(motors)
    owned = {run["name"] for motor in motors for run in motor.result.runs}
    return pages.get_template("report.html").render(
        index=index,
        motors=motors,
        answers=answers,
        bench_of=bench_of,
        podium_of=podium_of,
        up_the_ladder=up_the_ladder,
        rungs=rungs,
        parameter_groups=parameter_groups(motors),
        unowned=[run for run in index.left_out if run["name"] not in owned],
        data={
            "twinGrade": index.twin_grade,
            "rungs": [row.model for row in rungs],
            "motors": [motor.chart_data() for motor in motors],
        },
        # They are most of the page, and are unpacked only when a motor's charts are looked at.
        curves={motor.stem: _base64(gzip.compress(files[curves_file(motor.stem)], 6, mtime=0)) for motor in motors},
        scripts=scripts,
        script_hashes=[_base64(hashlib.sha256(script.encode()).digest()) for script in scripts],
    )


def templates() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"figure": wording.figure, "class_name": in_words, "check_name": in_words}
    return pages


@functools.cache
def chart_library() -> str | None:
    """Vega, Vega-Lite and Vega-Embed. Their bundler gets a process to itself, which it kills under `ulimit -v`."""
    try:
        return _bundled()
    except (OSError, subprocess.SubprocessError):
        return None


@stage
def _bundled() -> str:
    command = [sys.executable, "-P", "-c", _BUNDLE]
    return subprocess.run(command, capture_output=True, check=True, timeout=_MOST_BUNDLING_S).stdout.decode()


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
