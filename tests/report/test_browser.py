"""The report in a real browser, wide and narrow."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from support import SMALL, invoke, run

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
LABEL = "<script>document.title='ran'</script>"

# A window cannot be as narrow as a phone, but a frame can.
HARNESS = """<iframe width="360" srcdoc="{page}"></iframe><iframe width="1400" srcdoc="{page}"></iframe>
<script>const frames = [...document.querySelectorAll("iframe")];
onload = () => document.body.textContent = JSON.stringify(frames.map(frame => {{
  const page = frame.contentDocument, root = page.documentElement;
  return {{title: page.title, text: page.body.innerText, overflow: root.scrollWidth - root.clientWidth,
           images: [...page.images].map(image => image.naturalWidth > 0 && image.width > 250)}};
}}))</script>"""


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome")
def test_the_report_fits_the_window_shows_its_figures_and_runs_no_label(tmp_path):
    results = run(tmp_path, SMALL + f'      "{LABEL}": rls', "sweep={noise.snr_db: [20, 30]}")
    assert invoke("plot", "results", cwd=tmp_path).returncode == 0
    harness = tmp_path / "harness.html"
    harness.write_text(HARNESS.format(page=html.escape((results.folder / "report.html").read_text("utf-8"))), "utf-8")

    flags = [*QUIET.split(), "--disable-component-update", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    done = subprocess.run(
        [BROWSER, *flags, "--dump-dom", harness.as_uri()], capture_output=True, text=True, timeout=180
    )
    views = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))
    assert len(views) == 2
    for view in views:
        assert (view["title"], view["overflow"], view["images"]) == ("trial", 0, [True] * 5)
        assert LABEL in view["text"]
