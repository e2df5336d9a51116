"""examples:
heeded diff laptop.json ci.json   two records, of any evidence
heeded diff 3fa2 91bc             two stored records
heeded diff main HEAD             two git revisions
heeded diff ci.json .             a record, and this folder now
"""

from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINDINGS, FINE, options, output
from heeded.render.comments import diff_comment
from heeded.render.gates import diff_text


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a record file (- for standard input), an id, a folder or a revision")
    parser.add_argument("b", metavar="B", nargs="?", default=".", help="the same (default: this folder)")
    options.add_setup(parser, ("text", "json", "markdown"))


def run(given: Namespace) -> int:
    diff = heeded.diff(given.a, given.b, options.setup(given))
    lines = diff_comment(diff, given.a) if given.format == "markdown" else diff_text(diff, output.style())
    output.emit(given.format, diff, lines)
    return FINE if diff.verdict == "same" else FINDINGS
