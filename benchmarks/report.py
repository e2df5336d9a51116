"""How long the report of 5,000 sessions takes to write, and to open in Chromium."""

import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from heeded.generate.demo import build_demo
from heeded.render.page.project import project_html
from heeded.trim.overview import overview

COPIES = 167


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        sample, page = build_demo(folder), Path(folder, "report.html")
        for log in list(Path(sample.logs).iterdir()):
            for copy in range(1, COPIES):
                log.with_stem(f"{log.stem}-{copy}").write_text(log.read_text().replace(log.stem, f"{log.stem}-n{copy}"))
        for label in ("first", "with the index"):
            start = time.perf_counter()
            shown = overview(sample.repository, sample.setup, logs=[sample.logs])
            page.write_text(project_html(shown), encoding="utf-8")
            print(f"{shown.sessions:,} sessions, {label}: {time.perf_counter() - start:.1f} s")
        times = []
        with (
            sync_playwright() as playwright,
            playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
        ):
            for _ in range(5):
                tab, start = browser.new_page(), time.perf_counter()
                tab.goto(page.as_uri())
                tab.evaluate("new Promise(painted => requestAnimationFrame(() => setTimeout(painted)))")
                times.append(time.perf_counter() - start)
        print(f"{page.stat().st_size / 1000:.0f} kB, opened in {statistics.median(times):.2f} s (median of 5)")
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
