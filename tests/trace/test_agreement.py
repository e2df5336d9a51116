"""`why`, `report`, `check`, `audit`, guards and trials agree on every line, and with the text that is sent."""

import json
from collections import Counter, defaultdict

import pytest
from support import PROJECTS, REPOSITORIES, public_files

import heeded
from heeded.agents import get_agent
from heeded.agents.shared.logs import Move, SampleSession
from heeded.followed.audit.run import audit_of
from heeded.followed.audit.targets import AuditScope
from heeded.followed.guards.hook import answer
from heeded.loaded.survey import survey
from heeded.runner.delivery_check import DeliveryCheck
from heeded.runner.specs import Guidance, Routes
from heeded.runner.trial_log import TrialLog
from heeded.text.lines import numbers
from heeded.text.words import plain
from heeded.trace.overview import overview_of
from heeded.trace.status import Tracer
from heeded.trace.why import Match, trace_of

# The agents for which the demo can write a log.
LOGGING = ("claude", "codex")
STATUSES = {
    "yes": {"loaded"},
    "listed": {"loaded"},
    "later": {"on_demand"},
    "inside": {"skipped"},
    "cut": {"truncated", "skipped"},
    "no": {"skipped"},
    "unknown": {"unknown"},
}
FILLER = "".join(f"- Rule number {number} fills the budget of an agent with words.\n" for number in range(620))
OWN = {
    "AGENTS.md": f"# All\n\nNever run `git tag`.\n\n<!-- a note -->\n\n{FILLER}\nNever run `git push --force`.\n",
    "CLAUDE.md": "@docs/style.md\n\nNever run `git tag`.\n\nSee docs/guide.md when you make a release.\n",
    "docs/style.md": "| what | how it is done here |\n|---|---|\n| names | in lower case only |\n",
    "docs/guide.md": "Tag the release first of all:\n\n```sh\nmake tag\n```\n",
    "pkg/AGENTS.md": "The package has rules of its own.\n",
    ".claude/rules/web.md": "---\npaths: ['pkg/**']\n---\nStyle sheets stay flat and small.\n",
    ".claude/skills/ship/SKILL.md": "---\nname: ship\ndescription: Ships a new release\n---\nWrite the notes first.\n",
    "opencode.json": '{"instructions": ["team/*.md"]}',
    "team/review.md": "Review every change with care.\n",
    "home/.claude/CLAUDE.md": "Answer in plain English please.\n",
}


def test_all_views_agree(tree):
    all_views_agree(tree.write(OWN))


@pytest.mark.parametrize("repository", REPOSITORIES)
def test_all_views_agree_on_a_public_repository(tree, repository):
    all_views_agree(tree.write(public_files(repository)))


@pytest.mark.parametrize("project", PROJECTS)
def test_all_views_agree_on_a_masked_project(tree, project):
    # Their thousands of other paths hold no text, and so no instruction.
    all_views_agree(tree.write(public_files(project, other_paths=False)))


def all_views_agree(tree):
    setup = tree.setup()
    first = survey(setup.open(tree.repo), setup)
    before = Tracer(first, AuditScope(first).instructions, None)
    instructions = list(before.instructions)
    distinct = with_words_of_their_own(first.world, instructions)
    checked = of_every_kind(distinct, before, first.views)
    for view in first.views:
        if view.name in LOGGING:
            write_session(tree, view)
    write_settings(tree, checked)

    project = survey(setup.open(tree.repo), setup)
    scope = AuditScope(project)
    audit = audit_of(scope, setup, [tree.root / "logs"], index=False)
    tracer = Tracer(project, scope.instructions, audit)
    report = overview_of(project, scope.instructions, audit)
    statuses = {(one.id, view.name): tracer.status(one, view) for one in instructions for view in project.views}
    assert distinct and all(statuses[one.instruction, one.agent] == one for one in report.statuses)

    why_agrees_with_the_report(project, tracer, report, statuses)
    check_agrees(tree, checked, statuses)
    audit_agrees(audit, checked, statuses)
    for view in project.views:
        the_sent_text_and_trials_agree(view, distinct, statuses)
        sent = Counter(
            one.path for one in instructions if statuses[one.id, view.name].loaded == "yes" and not one.copies
        )
        cost = next(cost for cost in report.scan.costs if cost.agent == view.name)
        assert all(sent[file.path] <= file.instructions for file in cost.files)
    the_guard_quotes_the_instruction(tree, checked[0])


def with_words_of_their_own(world, instructions):
    """Those that can be told by their words, which is how requirements, rules and trials name one."""
    paths = {place.path for one in instructions for place in one.places}
    everything = " | ".join(plain(world.readable(path)) for path in paths)
    single = (one for one in instructions if one.form != "description" and len(one.lines) == 1 and one.scope != "~")
    found = [one for one in single if len(one.text.split()) > 3 and "@" not in one.text and "<!--" not in one.text]
    # Most lie in the bodies of skills, which all fare alike.
    bodies = [one for one in found if one.path.endswith("SKILL.md")]
    found = [*(one for one in found if not one.path.endswith("SKILL.md")), *bodies[::20]]
    return [one for one in found if everything.count(plain(one.text)) == len(one.places)]


def of_every_kind(instructions, tracer, views):
    """Those that get a rule and a requirement, which are too costly to give to thousands.

    They are the first and last of each form in a file that fare alike, so both sides of a cut, and 50 more or so.
    """
    alike = defaultdict(list)
    for one in instructions:
        alike[one.path, one.form, *(tracer.status(one, view).loaded for view in views)].append(one.id)
    chosen = {group[end] for group in alike.values() for end in (0, -1)}
    chosen.update(one.id for one in instructions[:: 1 + len(instructions) // 50])
    return [one for one in instructions if one.id in chosen]


def write_session(tree, view):
    """A session that was sent what is predicted, and then broke every rule."""
    sent = {passage.path: passage.text for passage in view.resolution.passages if passage.name is None}
    moves = [Move("user", "Go."), Move("shell", "forbidden", "ok")]
    script = SampleSession(view.name, str(tree.repo), view.world.version, "m", "2099-01-01T00:00:00Z", sent, moves)
    log = tree.root / "logs" / f"{view.name}.jsonl"
    log.parent.mkdir(exist_ok=True)
    log.write_text("".join(f"{json.dumps(row)}\n" for row in get_agent(view.name).sample_log(script)))


def write_settings(tree, instructions):
    tables = []
    for one in instructions:
        path, words = (json.dumps(each, ensure_ascii=False) for each in (one.path, one.text))
        tables.append(f'[[rule]]\nid = "{one.id}"\nkind = "forbid_command"\ncommands = ["forbidden"]\n')
        tables.append(f"file = {path}\ntext = {words}\n[[require]]\nfile = {path}\nneedle = {words}\n")
    tree.write({"heeded.toml": "".join(tables)})


def why_agrees_with_the_report(project, tracer, report, statuses):
    for file in report.files:
        for line in file.lines:
            trace = trace_of(project, tracer, Match(file.path, line.number))
            by_agent = {one.agent: one for one in trace.agents}
            where = (file.path, line.number)
            for agent, mark in zip(report.agents, line.marks, strict=True):
                assert by_agent[agent].status in STATUSES[mark], (where, agent, mark)
                assert by_agent[agent].instruction == statuses.get((line.instruction, agent)), (where, agent)
            assert sum(one.read.sessions for one in trace.agents if one.read) == line.read, where


def check_agrees(tree, instructions, statuses):
    by_place = {(one.path, line): one for one in instructions for line in numbers(one.lines) if not one.copies}
    outcomes = [one for one in heeded.check(tree.repo, tree.setup(*LOGGING)).requirements if one.path]
    assert outcomes
    for outcome in outcomes:
        if one := by_place.get((outcome.path, outcome.line)):
            assert outcome.met == (statuses[one.id, outcome.agent].loaded == "yes"), outcome


def audit_agrees(audit, instructions, statuses):
    assert [rule.instruction for rule in audit.rules] == [one.id for one in instructions]
    assert sorted(session.agent for session in audit.conversations) == list(LOGGING)
    for session in audit.conversations:
        for verdict in session.verdicts:
            status = statuses[verdict.rule, session.agent]
            is_loaded = status.loaded == "yes"
            assert (verdict.outcome == "violated", status.read.sessions == 1) == (is_loaded, is_loaded), status
            assert (status.failed_at == "followed") == is_loaded, status


def the_sent_text_and_trials_agree(view, instructions, statuses):
    passages = [passage for passage in view.resolution.passages if passage.name is None]
    sent = plain("\n".join(passage.text for passage in passages))
    for one in instructions:
        is_loaded = statuses[one.id, view.name].loaded == "yes"
        assert (plain(one.text) in sent) == is_loaded, (one, view.name)
    for one in instructions[:: 1 + len(instructions) // 20]:
        trial = DeliveryCheck(Guidance(sign=one.text), Routes(), TrialLog([], [], ""), passages)
        assert trial.loaded == (statuses[one.id, view.name].loaded == "yes"), (one, view.name)


def the_guard_quotes_the_instruction(tree, instruction):
    call = {"cwd": str(tree.repo), "tool_name": "Bash", "tool_input": {"command": "forbidden"}}
    refusal = answer(tree.setup("claude"), [instruction.id], call).refusal
    assert instruction.path in refusal and plain(instruction.text) in plain(refusal)
