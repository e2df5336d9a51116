"""The options of `rules suggest` by which the user's own model writes checks."""

import sys
from argparse import ArgumentParser, Namespace, _ArgumentGroup
from typing import TYPE_CHECKING

from msgspec.structs import asdict

import heeded
from heeded.cli import FINDINGS, FINE, NOT_MEASURED, options, output
from heeded.model.errors import InputError
from heeded.model.record import SCHEMA
from heeded.project.wording import counted
from heeded.render.style import safe_lines

if TYPE_CHECKING:
    from heeded.followed.authoring.conversation import ModelAnswer
    from heeded.followed.judge.running import Quote

_APIS = ("anthropic", "openai")
_OF_A_MODEL = ("model", "url", "login", "max_tokens", "prices", "limit", "max_usd", "retry")


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("suggest: checks that your own model writes")
    add_ways(group)
    group.add_argument("--logs", action="append", default=[], metavar="PATH", help="try the checks on these logs")
    group.add_argument("--model", metavar="NAME")
    add_access(group)
    group.add_argument("--limit", type=int, metavar="N", help="send at most this many parts now")
    group.add_argument("--max-usd", type=float, metavar="USD", help="start no call once this run has cost so much")
    group.add_argument("--retry", action="store_true", help="ask anew where a stored reply left something refused")


def add_ways(group: _ArgumentGroup) -> None:
    way = group.add_mutually_exclusive_group()
    way.add_argument("--brief", action="store_true", help="print the task, for any assistant")
    way.add_argument("--import", dest="answer", metavar="FILE", help="take its answer; - is stdin")
    way.add_argument("--with", dest="asked", metavar="AGENT", help="ask an agent, or an endpoint: anthropic or openai")


def add_access(group: _ArgumentGroup) -> None:
    group.add_argument("--url", metavar="URL", help="of the endpoint")
    group.add_argument("--login", metavar="VARIABLE", help="the variable that holds the key")
    group.add_argument("--max-tokens", type=int, metavar="N", help="of one reply from an endpoint")
    group.add_argument("--prices", type=float, nargs=2, metavar=("IN", "OUT"), help="dollars for a million tokens")


def is_wanted(given: Namespace) -> bool:
    """Return whether one of the three ways is asked for. An option that would do nothing raises `InputError`."""
    if given.asked is None and (stray := [name for name in _OF_A_MODEL if getattr(given, name) not in (None, False)]):
        raise InputError(f"--{stray[0].replace('_', '-')} needs --with")
    takes_answer = given.answer is not None or given.asked is not None
    if given.logs and not (takes_answer or given.action == "try"):
        raise InputError("--logs needs --import or --with, or `heeded rules try`")
    if given.dry_run and given.asked is not None:
        raise InputError("--with calls a model, so it has no dry run. It shows the cost first; --brief shows the task")
    if (given.brief or takes_answer) and given.action != "suggest":
        raise InputError("--brief, --import and --with belong to `heeded rules suggest`")
    if given.brief and given.write:
        raise InputError("--brief only prints the task; --write goes with the --import of its answer")
    return bool(given.brief or takes_answer)


def run(given: Namespace) -> int:
    if given.brief:
        brief = heeded.rules_brief(given.folder, options.setup(given), files=given.paths)
        print_brief(given, brief, "give this to an assistant, and its answer to `heeded rules suggest --import FILE`")
        return FINE
    if given.asked is None:
        return _import(given, read_file(given.answer), "stdin" if given.answer == "-" else given.answer, {})
    said = _ask(given)
    if said.answer is None:
        output.emit(given.format, {"schema": SCHEMA, "model": said}, [])
        return NOT_MEASURED
    code = _import(given, said.answer, "the model's answer", {"model": said})
    return NOT_MEASURED if said.waiting or said.faults else code


def print_brief(given: Namespace, brief: str, advice: str) -> None:
    if given.format == "json":
        output.write_json({"schema": SCHEMA, "brief": brief})
    else:
        # It is meant for a file or a model, whatever the terminal's encoding.
        output.write_document(safe_lines(brief).encode(errors="replace"))
        output.warn(advice)


def read_file(name: str) -> bytes:
    from heeded.followed.authoring.answers import MAX_BYTES

    if name == "-":
        return sys.stdin.buffer.read(MAX_BYTES + 1)
    try:
        with open(name, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from None


def _import(given: Namespace, answer: str | bytes, source: str, more: dict[str, object]) -> int:
    from heeded.render.imports import imported_text

    setup, as_text = options.setup(given), given.format == "text"
    imported = heeded.import_rules(
        answer, given.folder, setup, files=given.paths, logs=given.logs, source=source, progress=output.progress_bar
    )
    output.progress("")
    if as_text:
        output.write(imported_text(imported, output.style(), given.all))
    can_ask = as_text and sys.stdin.isatty() and given.answer != "-"
    may_write = imported.toml and not given.dry_run
    if may_write and (given.write or (can_ask and output.confirmed("Add these to heeded.toml?"))):
        imported = heeded.write_imported(imported, given.folder, setup)
        output.warn("added them to heeded.toml")
    elif imported.toml and given.dry_run:
        output.warn("would add them to heeded.toml")
    else:
        output.warn("nothing was written; --write adds them" if imported.toml else "there is nothing new to add")
    if not as_text:
        output.write_json(asdict(imported) | more)
    return FINDINGS if imported.refused else FINE


def _ask(given: Namespace) -> "ModelAnswer":
    model, terms = model_of(given, given.model, "--model"), terms_for(given, "your instruction files")
    said = heeded.ask_for_rules(model, terms, given.folder, options.setup(given), files=given.paths)
    report(said, "every rule has a check or an answer already")
    return said


def model_of(given: Namespace, name: str | None, option: str) -> "heeded.Judge":
    """Return the model that --with asks for. `option` is the one that gives its name."""
    if given.prices and not all(0 <= price < float("inf") for price in given.prices):
        raise InputError("--prices takes two numbers of 0 or more")
    is_api = given.asked in _APIS
    if is_api and not name:
        raise InputError(f"--with {given.asked} needs {option}")
    return heeded.Judge(
        agent=None if is_api else given.asked,
        api=given.asked if is_api else None,
        model=name,
        base_url=given.url,
        login=given.login,
        max_tokens=given.max_tokens,
        prices=heeded.Prices(input=given.prices[0], output=given.prices[1]) if given.prices else None,
    )


def terms_for(given: Namespace, sent: str) -> "heeded.Terms":
    from heeded.cli import spending
    from heeded.render.money import dollars

    def price(quote: "Quote") -> str:
        cost = "The cost is unknown" if quote.cost is None else f"That is about {dollars(quote.cost)}"
        return (
            f"this sends {sent} to {quote.judge}, in {counted(quote.calls, 'call')} with about "
            f"{quote.tokens:,} tokens of prompts. {cost}: {quote.basis}. Refusals are sent back once, which "
            "can double it."
        )

    return spending.terms(given, price, "answered")


def report(said: "ModelAnswer", if_nothing: str) -> None:
    """Say what a model's work has cost, and what is missing of it."""
    from heeded.render.money import dollars

    output.progress("")
    for fault in said.faults:
        output.warn(fault)
    if said.cost != 0:
        output.warn(f"cost: {dollars(said.cost)}. The replies are stored, so the same command is free again")
    if said.waiting:
        output.warn(f"{counted(said.waiting, 'part')} of the task still to send")
    elif not (said.answer or said.faults):
        output.warn(if_nothing)
