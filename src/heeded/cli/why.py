"""examples:
heeded why docs/style.md
heeded why AGENTS.md:824
heeded why AGENTS.md:12 --logs runs/
heeded why "never push to main"
"""

from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINDINGS, FINE, options, output
from heeded.read.discovery import SessionFilter
from heeded.render.traces import explanation_text


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("query", nargs="+", metavar="FILE[:LINE] | WORDS")
    options.add_start(parser)
    options.add_setup(parser)
    options.add_sessions(parser)
    parser.add_argument("--no-sessions", action="store_true", help="leave past sessions unread")


def run(given: Namespace) -> int:
    only = SessionFilter(since=given.since, until=given.until)
    explanation = heeded.why(
        " ".join(given.query),
        given.folder,
        options.setup(given),
        sessions=not given.no_sessions,
        logs=given.logs,
        only=only,
    )
    output.emit(given.format, explanation, explanation_text(explanation, output.style()))
    return FINE if explanation.matches else FINDINGS
