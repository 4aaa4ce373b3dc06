"""The report of eight motors: python -m tests.benchmarks.report FOLDER. It also draws docs/report.png."""

import contextlib
import io
import os
import sys
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from acquire.cli.main import run
from tests.support import DOCS
from tests.support.browser import chromium, drawn
from tests.support.troubled_rack import CAN_IDS, take


def main(root):
    folder = Path(root).absolute()
    report = folder / "scorecard/report.html"
    if not report.exists():
        folder.mkdir(parents=True)
        with (
            contextlib.chdir(folder),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(sys.stdout),
        ):
            for can_id in CAN_IDS:
                take(Path(), can_id)
            run(["scorecard", "--evidence", "evidence"])
    print(f"{report.stat().st_size / 1e6:.1f} MB")
    with chromium() as browser:
        for view in ("overview", "motor"):
            page, start_s = browser.new_page(viewport={"width": 1400, "height": 900}), time.monotonic()
            page.goto(f"{report.as_uri()}#view={view}")
            drawn(page)
            print(f"{view}: {time.monotonic() - start_s:.2f} s")
            if view == "overview":
                page.screenshot(path=DOCS / "report.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
