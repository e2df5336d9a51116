"""Reports in real Chromium, with axe-core."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

from playwright.sync_api import sync_playwright

from heeded.system.writing import cache_folder
from support import REAL_ENV

AXE = "axe-core@4.14.1"
MARKUP = "<img src=x onerror=alert(1)><b id=planted>\"'&amp;"


@cache
def axe_source():
    folder = Path(cache_folder(REAL_ENV), AXE)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as aside:
            command = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", aside, AXE]
            subprocess.run(command, env=REAL_ENV, check=True, capture_output=True)
            folder.mkdir(exist_ok=True)
            os.replace(f"{aside}/node_modules/axe-core/axe.min.js", folder / "axe.min.js")
    return (folder / "axe.min.js").read_text()


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "install chromium"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def opened(path, browser=None, **options):
    """Fails if the page asks for anything, or logs an error. Without a browser, it starts one."""
    with nullcontext(browser) if browser else chromium() as own, own.new_page(**options) as page:
        requests, errors = [], []
        page.set_default_timeout(20_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.on("pageerror", errors.append)
        page.goto(Path(path).as_uri())
        yield page
        assert (requests, errors) == ([Path(path).as_uri()], [])


def dead_links(page):
    return page.evaluate(
        "[...document.links].map(a => a.getAttribute('href')).filter(to => !document.getElementById(to.slice(1)))"
    )


def faults(page):
    """What axe-core finds in both themes with the folded parts open, links that lead nowhere, and planted elements."""
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    planted = "img, script:not(footer + script), #planted"
    found = dead_links(page) + page.evaluate(f"[...document.querySelectorAll('{planted}')].map(one => one.outerHTML)")
    page.evaluate(axe_source())
    for scheme, options in (("light", "{}"), ("dark", "{runOnly: ['color-contrast']}")):
        page.emulate_media(color_scheme=scheme)
        violations = page.evaluate(f"axe.run({options}).then(results => results.violations)")
        found += [(scheme, one["id"], one["nodes"][0]["html"], one["nodes"][0]["failureSummary"]) for one in violations]
    page.set_viewport_size({"width": 380, "height": 700})
    return found + ["wider than a phone"] * (page.evaluate("document.documentElement.scrollWidth") > 380)
