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

from acquire.analysis.checks import check_in_words
from acquire.analysis.classes import in_words
from acquire.analysis.curves.saved import curves_file
from acquire.analysis.former import INDEX
from acquire.analysis.report import wording
from acquire.analysis.report.benches import bench_of
from acquire.analysis.report.motor import Motor
from acquire.analysis.report.parameters import parameter_groups

_OWN_SCRIPTS = ("tables.js", "charts.js", "traces.js", "views.js")
_BUNDLE = """import resource, sys, vl_convert
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sys.stdout.buffer.write(vl_convert.javascript_bundle(None).encode())"""
_MOST_BUNDLING_S = 120
NOT_DRAWN = b"""<!doctype html>
<title>Twin scorecard</title>
<p>The twins are saved, but this report was not drawn. Run <code>acquire scorecard</code> again.</p>
"""


def report_html(files: Mapping[str, bytes]) -> str:
    """From the JSON files of a scorecard alone, by their names within its folder."""
    index = json.loads(files[INDEX])
    motors = sorted(
        (Motor(head, json.loads(files[f"identified/{head['stem']}.json"])) for head in index["stations"]),
        key=lambda motor: motor.urgency,
    )
    own = "\n".join((resources.files(__package__) / "scripts" / name).read_text("utf-8") for name in _OWN_SCRIPTS)
    scripts = [*filter(None, [chart_library()]), own]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"figure": wording.figure, "class_name": in_words, "check_name": check_in_words}
    pages.globals |= {"wording": wording, "twin_grade": index["twin_grade"]}
    owned = {run["name"] for motor in motors for run in motor.head["runs"]}
    return pages.get_template("report.html").render(
        index=index,
        motors=motors,
        bench_of=bench_of,
        parameter_groups=parameter_groups(motors),
        unowned=[run for run in index["left_out"] if run["name"] not in owned],
        data={"twinGrade": index["twin_grade"], "motors": [motor.chart_data() for motor in motors]},
        # They are most of the page, and are unpacked only when a motor's charts are looked at.
        curves={it.stem: _base64(gzip.compress(files[curves_file(it.stem)], 6, mtime=0)) for it in motors},
        scripts=scripts,
        script_hashes=[_base64(hashlib.sha256(script.encode()).digest()) for script in scripts],
    )


@functools.cache
def chart_library() -> str | None:
    """Vega, Vega-Lite and Vega-Embed. Their bundler gets a process to itself, which it kills under `ulimit -v`."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _BUNDLE], capture_output=True, check=True, timeout=_MOST_BUNDLING_S
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode()


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
