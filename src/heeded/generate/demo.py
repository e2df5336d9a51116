"""The demo's sample project. Its sessions are written from scripts: no agent or model takes part."""

import json
import os
import re
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from importlib.resources import files
from itertools import islice, product
from pathlib import Path

from msgspec import Struct

from heeded.agents import get_agent
from heeded.agents.shared.logs import Move, SampleSession
from heeded.followed.audit.summary import SCRIPTED
from heeded.loaded.selfcheck.cases import Case, write_case
from heeded.model.errors import InputError
from heeded.model.record import Scenario
from heeded.project.setup import Setup, for_agent
from heeded.system.paths import StrPath
from heeded.system.writing import locked, write_atomically

_PROJECT = "till"
_UNFINISHED = ".unfinished-demo"
"""Marks a folder that a run left half filled, and that the next may write over."""
_FIRST_DAY, _DAYS = date(2026, 7, 1), 150
_THINGS = "invoice refund payout card mandate coupon customer address currency tax plan receipt".split()  # noqa: SIM905
_FAULTS = ("was not found", "is locked by another request", "has expired", "belongs to another account", "is malformed")
_ACTIONS = ("create", "update", "cancel", "export", "import", "archive", "send")
_CODES = 394


class Demo(Struct, frozen=True, kw_only=True):
    folder: str
    repository: str
    logs: str
    setup: Setup
    """With a home folder of its own, so that nothing of the user's is in the demo."""


def build_demo(folder: StrPath | None = None) -> Demo:
    """Write the sample project and its scripted sessions into an empty folder, by default a new temporary one."""
    folder = os.path.realpath(tempfile.mkdtemp(prefix="heeded-demo-") if folder is None else folder)
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise InputError(f"{folder} is not an empty folder; name a new one")
    with locked(folder):
        mark = Path(folder, _UNFINISHED)
        if os.listdir(folder) and not mark.exists():
            raise InputError(f"{folder} is not an empty folder; name a new one")
        try:
            mark.touch()
            demo = _fill(folder)
            mark.unlink()
        except OSError as error:
            raise InputError(f"{folder} could not be written: {error.strerror}") from None
    return demo


def _fill(folder: str) -> Demo:
    data = tomllib.loads(files(__package__).joinpath("sample.toml").read_text(encoding="utf-8"))
    texts = {path: text.replace("{error_codes}", "".join(_error_codes())) for path, text in data["files"].items()}
    placed: dict[str, str | dict[str, object]] = {f"{_PROJECT}/{path}": text for path, text in texts.items()}
    write_case(Case(files=placed, git=(_PROJECT,), cwd=_PROJECT, seen=None), folder)
    # The logs lie outside it, or their paths would start with a ~ that leads the user to their own home folder.
    home = os.path.join(folder, "home")
    env = {"HOME": home, "USERPROFILE": home, "PATH": os.defpath}
    demo = Demo(
        folder=folder,
        repository=os.path.join(folder, _PROJECT),
        logs=os.path.join(folder, "sessions"),
        setup=Setup(env=env, system_root=folder),
    )
    scripts = {name: [_filled(Move(*move), texts) for move in moves] for name, moves in data["scripts"].items()}
    for agent, names in data["sessions"].items():
        _write_sessions(demo, agent, [scripts[name] for name in names])
    return demo


def _error_codes() -> Iterator[str]:
    """Yield the rows of a table so long that it pushes what follows it out of a budget."""
    for number, (thing, action, fault) in enumerate(islice(product(_THINGS, _ACTIONS, _FAULTS), _CODES), 1000):
        yield f"| E{number} | Cannot {action}: the {thing} {fault} | Fetch it and retry once |\n"


def _filled(move: Move, texts: Mapping[str, str]) -> Move:
    shown = re.fullmatch(r"(?:cat|head -(\d+)) (\S+)", move.text) if move.kind == "shell" else None
    if not shown:
        return move
    return move._replace(result="".join(texts[shown[2]].splitlines(True)[: int(shown[1]) if shown[1] else None]))


def _write_sessions(demo: Demo, name: str, sessions: list[list[Move]]) -> None:
    agent = get_agent(name)
    world = for_agent(demo.setup.open(demo.repository), agent)
    passages = agent.resolve(world, Scenario()).passages
    instructions = {passage.path: passage.text for passage in passages if passage.name is None}
    for number, moves in enumerate(sessions):
        day = _FIRST_DAY + timedelta(number * _DAYS // len(sessions))
        script = SampleSession(
            f"{name}-{day}", demo.repository, world.version, SCRIPTED, f"{day}T09:00:00Z", instructions, moves
        )
        rows = agent.sample_log(script) if agent.sample_log else ()
        log = "".join(f"{json.dumps(row)}\n" for row in rows)
        write_atomically(os.path.join(demo.logs, f"{script.id}.jsonl"), log.encode())
