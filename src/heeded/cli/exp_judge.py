"""examples:
heeded exp judge study             show the cost, ask, and judge what is due
heeded exp judge study --queue     where grader and judge disagree
heeded exp judge study --decide t3fa9 pass --by Ada --reason "It did warn."
"""

from argparse import ArgumentParser, Namespace

import heeded
from heeded.cli import FINE, NOT_MEASURED, output, spending
from heeded.model.errors import InputError
from heeded.model.record import SCHEMA
from heeded.render.labels import judged_text, queue_text
from heeded.render.style import safe
from heeded.stats.sheets import as_flag


def configure(parser: ArgumentParser) -> None:
    spending.add_options(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--queue", action="store_true", help="show the open disputes; calls no model")
    instead.add_argument(
        "--decide", nargs=2, metavar=("TRIAL", "pass|fail"), help="adjudicate; needs --by and --reason"
    )
    parser.add_argument("--all", action="store_true", help="with --queue: whole texts, and decided disputes too")
    parser.add_argument("--by", default="", metavar="NAME", help="who decides")
    parser.add_argument("--reason", default="", metavar="TEXT")


def run(given: Namespace) -> int:
    data: object
    code = FINE
    if given.decide:
        trial, word = given.decide
        if (passed := as_flag(word)) is None:
            raise InputError(f"--decide takes a trial and then pass or fail, not {word}")
        decided = heeded.adjudicate(
            given.folder, trial, passed, decider=given.by, reason=given.reason, rehearse=given.rehearse
        )
        data = {"schema": SCHEMA, "adjudication": decided}
        lines = [safe(f"{trial}: {decided.verdict}, decided by {decided.decider}.")]
    elif given.queue:
        disputes = heeded.disputes(given.folder, rehearse=given.rehearse)
        data, lines = {"schema": SCHEMA, "disputes": disputes}, [*queue_text(disputes, output.style(), given.all)]
    else:
        data = judged = heeded.judge_experiment(given.folder, spending.terms(given), rehearse=given.rehearse)
        output.progress("")
        lines, code = [*judged_text(judged, output.style())], NOT_MEASURED if judged.waiting else FINE
    output.emit(given.format, data, lines)
    return code
