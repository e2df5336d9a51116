"""examples:
heeded exp init study --template delivery   a working experiment to edit
heeded exp init study --rule AGENTS.md:12   a pressure test of one rule
heeded exp plan study                       probe the arms, try the graders
heeded exp run study --rehearse             a free run with a scripted model
heeded exp register study                   freeze the design
heeded exp run study                        run the trials that are missing
heeded exp analyse study                    the conclusion
"""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import heeded
from heeded.cli import FINDINGS, FINE, NOT_MEASURED, Parser, output
from heeded.model.errors import InputError
from heeded.model.record import SCHEMA
from heeded.render import experiments as text

if TYPE_CHECKING:
    from heeded.experiment.templates.scaffold import LeftOut

_STEPS = {
    "init": "write an experiment from a template",
    "plan": "probe each arm, try each grader, and show size and cost; spends nothing",
    "register": "freeze the design, or amend it",
    "run": "run and grade the trials that are missing",
    "grade": "grade the stored trials again, keeping the earlier grades",
    "judge": "ask a blind judge about each trial",
    "label": "label a sample yourself, to measure grader and judge",
    "analyse": "compare the arms and state the conclusion",
    "export": "print one row for each trial",
}
_WITH_A_MODULE = ("judge", "label", "analyse")


class _StepParser(Parser):
    """A step's options are added only once it is chosen, so that no step imports the others."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        if not self._is_mixing:
            _configure_step(self, self.get_default("step"))
        return super().parse_known_args(args, namespace)


def configure(parser: ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True, metavar="STEP", parser_class=_StepParser)
    for name, summary in _STEPS.items():
        options: dict[str, Any] = {"allow_abbrev": False, "formatter_class": RawDescriptionHelpFormatter}
        steps.add_parser(name, help=summary, description=f"{summary.capitalize()}.", **options).set_defaults(step=name)


def run(given: Namespace) -> int:
    if given.agent_arguments:
        raise InputError("an experiment's agents take their arguments from `args` in experiment.toml")
    step: Callable[[Namespace], int] = _OWN.get(given.step) or import_module(f"{__name__}_{given.step}").run
    return step(given)


def _configure_step(parser: ArgumentParser, step: str) -> None:
    add = parser.add_argument
    add("folder", nargs="?", default=".", metavar="DIR", help="the experiment's folder (default: here)")
    formats = ("csv", "json") if step == "export" else ("text", "json")
    add("--format", choices=formats, default=formats[0])
    if step not in ("init", "plan", "register"):
        about = "use a scripted model: free, and no evidence" if step == "run" else "use the rehearsal's trials"
        add("--rehearse", action="store_true", help=about)
    if step == "init":
        add("--template", metavar="NAME", help="delivery (the default), pressure, change or ablation")
        add("--rule", metavar="FILE:LINE", help="a pressure test of the rule on that line")
        add("--from", dest="source", metavar="FILE", help="the document or instruction file to study")
        add("--by", choices=("rule", "section"), default="rule", help="what an ablation leaves out at a time")
        add("--agent", action="append", default=[], metavar="A", help="repeatable (default: the first installed)")
    elif step == "register":
        add("--reason", default="", metavar="TEXT", help="why the registered design was changed")
    elif step == "run":
        add("--parallel", type=int, metavar="N", help="trials at a time (default: limits.parallel)")
        add("--scheduler", metavar="ADDRESS", help="run the trials on this Dask cluster")
    elif step == "grade":
        add("--force", action="store_true", help="also where the graders have not changed")
    elif step in _WITH_A_MODULE:
        module = import_module(f"{__name__}_{step}")
        parser.epilog = module.__doc__
        module.configure(parser)


def _init(given: Namespace) -> int:
    agents = [name.strip().lower() for each in given.agent for name in each.split(",")]
    left_out: list[LeftOut] = []
    files = heeded.init_experiment(
        given.folder,
        given.template,
        agents=agents,
        source=given.source,
        rule=given.rule,
        by_section=given.by == "section",
        left_out=left_out.append,
    )
    lines = [*text.left_out_text(left_out, output.style()), *text.init_text(given.folder, files)]
    output.emit(given.format, {"schema": SCHEMA, "files": files, "left_out": left_out}, lines)
    return FINE


def _plan(given: Namespace) -> int:
    plan = heeded.plan_experiment(given.folder, announce=output.progress)
    output.progress("")
    output.emit(given.format, plan, text.plan_text(plan, output.style()))
    return FINDINGS if plan.errors else FINE


def _register(given: Namespace) -> int:
    registered = heeded.register_experiment(given.folder, reason=given.reason)
    output.emit(given.format, registered, text.registration_text(registered, output.style()))
    return FINE


def _announce(message: str) -> None:
    output.progress("")
    output.warn(message)


def _run(given: Namespace) -> int:
    try:
        ran = heeded.run_experiment(
            given.folder,
            rehearse=given.rehearse,
            parallel=given.parallel,
            scheduler=given.scheduler,
            announce=_announce,
            progress=lambda now: output.progress(text.progress_line(now, given.rehearse)),
        )
    except KeyboardInterrupt:
        _announce("Interrupted. The finished trials are stored; run again for the rest.")
        raise
    output.progress("")
    output.emit(given.format, ran, text.run_text(ran.progress, ran.tally, output.style()))
    return FINE if ran.progress.done == ran.progress.total or ran.progress.by_design else NOT_MEASURED


def _grade(given: Namespace) -> int:
    graded = heeded.grade_experiment(given.folder, rehearse=given.rehearse, force=given.force)
    output.emit(given.format, graded, text.grade_text(graded.grading, graded.tally, output.style()))
    return FINE


def _export(given: Namespace) -> int:
    rows = heeded.export_experiment(given.folder, rehearse=given.rehearse)
    if given.format == "json":
        output.write_json({"schema": SCHEMA, "scripted": given.rehearse, "trials": list(rows)})
    else:
        for line in text.csv_lines(rows):
            output.write_document(line.encode())
    return FINE


_OWN = {"init": _init, "plan": _plan, "register": _register, "run": _run, "grade": _grade, "export": _export}
