"""examples:
heeded report --open                     this repository and its sessions, in a browser
heeded report --logs runs/ -o runs.html  with the logs in a folder
heeded report --format markdown          for a pull request
heeded report --format csv --table rules
"""

import sys
from argparse import ArgumentParser, Namespace

from heeded.api import pages
from heeded.auditing.audit import Filter
from heeded.cli import FINE, options, output
from heeded.cli.audit import _day
from heeded.documents.sheets import write_sheet
from heeded.machine.writing import write_atomically

_PAGE = "heeded-report.html"
_TABLES = ("lines", "loads", "findings", "documents", "rules", "trend")


def configure(parser: ArgumentParser) -> None:
    options.add_folder(parser)
    options.add_setup(parser, ("html", "markdown", "csv", "json"))
    parser.set_defaults(format="html")
    parser.add_argument("--output", "-o", metavar="FILE", help=f"- is stdout (default: {_PAGE} for HTML, else stdout)")
    parser.add_argument("--open", action="store_true", help="show the file in a browser")
    parser.add_argument("--table", choices=_TABLES, default="lines", help="for CSV (default: lines)")
    parser.add_argument(
        "--logs", action="append", default=[], metavar="PATH", help="instead of finding them; repeatable"
    )
    parser.add_argument("--since", type=_day, metavar="YYYY-MM-DD", help="the first day of sessions")
    parser.add_argument("--until", type=_day, metavar="YYYY-MM-DD", help="the last day of sessions")


def run(given: Namespace) -> int:
    content = _project(given)
    target = given.output or (_PAGE if given.format == "html" else "-")
    if target == "-":
        sys.stdout.buffer.write(content)
        return FINE
    write_atomically(target, content)
    output.warn(f"wrote {target}" + ("" if given.open else "; --open shows it in a browser"))
    if given.open:
        show(target)
    return FINE


def show(path: str) -> None:
    import webbrowser
    from pathlib import Path

    if not webbrowser.open(Path(path).resolve().as_uri()):
        output.warn(f"no browser was found to show {path}")


def _project(given: Namespace) -> bytes:
    import msgspec

    from heeded.report.page import plain, project

    only = Filter(since=given.since, until=given.until)
    overview = pages.overview(
        given.folder, options.setup(given), logs=given.logs, only=only, progress=output.progress_bar
    )
    output.progress("")
    if given.format == "json":
        return msgspec.json.encode(overview) + b"\n"
    if given.format == "csv":
        rows = plain.TABLES[given.table](overview)
        return write_sheet([["" if cell is None else str(cell) for cell in row] for row in rows])
    text = project.project_html(overview) if given.format == "html" else "\n".join(plain.project_markdown(overview))
    return f"{text}\n".encode(errors="replace")
