"""examples:
heeded check                    by prediction, in a blink
heeded check --probe            with the real agents, fetched if need be
heeded check --against main     report what this branch changes
heeded check --format sarif     also junit, github, markdown and json
"""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace

import heeded
from heeded.cli import FINDINGS, FINE, options, output
from heeded.cli.replacing import require_replaceable
from heeded.render.ci import rendered
from heeded.render.gates import check_text, what_was_checked
from heeded.render.style import masked
from heeded.system.writing import write_atomically


def configure(parser: ArgumentParser) -> None:
    options.add_folder(parser)
    options.add_setup(parser, options.FINDING_FORMATS)
    options.add_fail_on(parser)
    parser.add_argument("--probe", action="store_true", help="measure with the real agents; not for strangers' changes")
    parser.add_argument("--strict", action="store_true", help="fail on every change since the lock")
    parser.add_argument("--against", metavar="REVISION", help="report changes since then; the lock still decides")
    parser.add_argument(
        "--also",
        type=_form_and_file,
        action="append",
        default=[],
        metavar="FORMAT=FILE",
        help="write another format to a file; repeatable",
    )
    options.add_program(parser)
    options.add_timeout(parser)


def run(given: Namespace) -> int:
    setup = options.setup(given)
    for _, path in given.also:
        if not _is_job_summary(path):
            require_replaceable(path, "result of heeded check")
    check = heeded.check(
        given.folder,
        setup,
        probe=given.probe,
        program=given.bin,
        timeout=given.timeout,
        announce=output.warn,
        strict=given.strict,
        against=given.against,
    )
    checked = what_was_checked(check)
    if given.format in ("text", "json"):
        output.emit(given.format, check, check_text(check, output.style()))
    else:
        output.write(rendered(given.format, check, given.fail_on, checked))
    for form, path in given.also:
        content = masked("\n".join([*rendered(form, check, given.fail_on, checked), ""])).encode(errors="replace")
        if _is_job_summary(path):
            with open(path, "ab") as summary:
                summary.write(content)
        else:
            write_atomically(path, content)
    return FINDINGS if check.fails(given.fail_on) else FINE


def _is_job_summary(path: str) -> bool:
    """Return whether this is GitHub's summary, to which every command of a step adds its part."""
    return path == os.environ.get("GITHUB_STEP_SUMMARY")


def _form_and_file(text: str) -> tuple[str, str]:
    form, _, path = text.partition("=")
    if form not in options.FINDING_FORMATS[2:] or not path:
        raise ArgumentTypeError(f"give FORMAT=FILE, with one of {', '.join(options.FINDING_FORMATS[2:])}")
    return form, path
