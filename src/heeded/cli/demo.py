"""examples:
heeded demo            in a new temporary folder
heeded demo tour       in ./tour, to look around in afterwards
"""

import os
import shlex
from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINE, output
from heeded.cli.report import show
from heeded.generate.demo import build_demo
from heeded.model.record import SCHEMA
from heeded.render.audits import audit_text
from heeded.render.page.project import project_html
from heeded.render.scans import report_text
from heeded.render.style import safe
from heeded.system.writing import write_atomically


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="DIR", help="a new or empty folder (default: a temporary one)")
    parser.add_argument("--open", action="store_true", help="show the report in a browser")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(given: Namespace) -> int:
    demo = build_demo(given.folder)
    audit = heeded.audit(demo.repository, demo.setup, logs=[demo.logs], index=False)
    overview = heeded.overview(demo.repository, demo.setup, logs=[demo.logs], index=False)
    page = os.path.join(demo.folder, "report.html")
    write_atomically(page, project_html(overview).encode())
    if given.format == "json":
        output.write_json({"schema": SCHEMA, "repository": demo.repository, "logs": demo.logs, "report": page})
    else:
        style = output.style()
        steps = {
            "On disk and loaded: $ heeded": report_text(overview.scan, style),
            "Read and followed: $ heeded audit ../sessions": audit_text(audit, style),
            "Line by line: $ heeded report --logs ../sessions": [safe(f"Open {page}")],
        }
        output.write(style.wrap("A tour of a small billing service. No agent, model or network is used."))
        for heading, lines in steps.items():
            output.write(["", style.paint(f"== {heading}", "info"), "", *lines])
        output.write(["", safe(f"To try these yourself: cd {shlex.quote(demo.repository)}")])
        output.write(["Then run `heeded` in a repository of your own."])
    if given.open:
        show(page)
    return FINE
