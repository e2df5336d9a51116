"""What sessions show with no rule at all: claims without evidence, and prescribed commands that keep failing."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from heeded.followed.audit.claims import unsupported_claims
from heeded.followed.audit.prescribed import Prescribed, failure, tried
from heeded.followed.audit.results import Incident, Observation, Session
from heeded.followed.rules.judge import MAX_EXHIBITS, exhibit, masked_start
from heeded.project.wording import counted
from heeded.read.timeline import Timeline
from heeded.text.secrets import redact

_WHY_LENGTH = 400
_NO_PASS = "failed every time"


def doubted_claims(timeline: Timeline, env: Mapping[str, str]) -> list[Incident]:
    return [
        Incident(
            kind="unsupported_claim",
            why=masked_start(each.why, _WHY_LENGTH, env),
            exhibits=(exhibit(each.claim, env, each.sentence), exhibit(each.cause, env)),
        )
        for each in islice(unsupported_claims(timeline), MAX_EXHIBITS)
    ]


def failing_commands(
    timeline: Timeline, prescribed: Sequence[Prescribed], env: Mapping[str, str]
) -> tuple[list[Incident], tuple[str, ...]]:
    """Return the failures of prescribed commands in one session, and all of those commands that it ran."""
    found, ran = [], []
    for each in prescribed:
        if runs := tried(each, timeline):
            ran.append(name := redact(each.command, env))
            if failed := failure(each, runs):
                why = masked_start(f"could not start ({failed.error})", _WHY_LENGTH, env) if failed.error else _NO_PASS
                found.append(
                    Incident(kind="failing_command", command=name, why=why, exhibits=(exhibit(failed.entry, env),))
                )
    return found, tuple(ran)


def of_sessions(
    sessions: Sequence[Session], prescribed: Sequence[Prescribed], env: Mapping[str, str]
) -> Iterator[Observation]:
    """Yield the commands that keep failing, those that fail most first, and then the claims."""
    by_command: dict[str | None, list[Incident]] = {}
    for session in reversed(sessions):
        for command, first in {each.command: each for each in reversed(session.observations)}.items():
            by_command.setdefault(command, []).append(first)
    failing = (_failing(each, redact(each.command, env), by_command, sessions) for each in prescribed)
    yield from sorted(filter(None, failing), key=lambda one: -one.sessions)
    if claims := by_command.get(None):
        yield Observation(
            kind="unsupported_claim",
            message=f"In {len(claims):,} of {counted(len(sessions), 'session')}, the model said that the tests pass "
            "after a run that failed or an edit that no run followed.",
            next_step="Check those claims. An `order` rule in heeded.toml keeps count of runs before finishing.",
            sessions=len(claims),
            of=len(sessions),
            evidence=tuple(claims),
        )


def _failing(
    prescribed: Prescribed, name: str, by_command: Mapping[str | None, list[Incident]], sessions: Sequence[Session]
) -> Observation | None:
    if not (found := by_command.get(name)):
        return None
    of = sum(name in session.prescribed for session in sessions)
    not_started = [each for each in found if each.why != _NO_PASS]
    # Tests fail in the course of any work, so those that ran count only if that is the usual end.
    if len(found) >= 3 and 2 * len(found) >= of:
        evidence = found
    elif len(not_started) >= 2 and 10 * len(not_started) >= of:
        evidence = not_started
    else:
        return None
    what = f"The prefix `{name}`" if prescribed.is_prefix else f"`{name}`"
    how = "broke a command" if prescribed.is_prefix else "failed"
    return Observation(
        kind="failing_command",
        message=f"{what}, which {prescribed.file}:{prescribed.line} prescribes, {how} in {len(evidence):,} of "
        f"{counted(of, 'session')} that used it.",
        next_step="Correct the instruction, or say there what the command needs first.",
        command=name,
        file=prescribed.file,
        line=prescribed.line,
        sessions=len(evidence),
        of=of,
        evidence=tuple(evidence),
    )
