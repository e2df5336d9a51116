"""Whether a part is a procedure for an occasional task. It understands English, and a few words of other languages."""

import re
from itertools import takewhile
from typing import NamedTuple

from heeded.followed.drafting.directives import is_order
from heeded.project.wording import counted
from heeded.shell.argv import Words
from heeded.shell.summaries import purposes
from heeded.system.places import SKILL_FILE
from heeded.text.outline import code_blocks
from heeded.text.words import plain
from heeded.trim.parts import FilePart

_LEAST_TOKENS, _LEAST_OF_A_VAGUER_TASK = 50, 80
"""A skill's entry in the listing takes about 30."""
_LEAST_STEPS = 3
_OCCASIONAL = re.compile(
    r"\b(?:releas(?:e|es|ing)|publish(?:ing)?|deploy(?:s|ing|ments?)?|hot-?fix\w*|back-?port\w*|roll(?:ing)? ?backs?|"
    r"(?:version )?bump(?:s|ing)?|upgrad(?:e|es|ing)|rotat(?:e|ing|ion)|renew\w*|back-?ups?|restor(?:e|ing)|"
    r"migrat(?:e|ing)|^migrations?|(?:database|db|schema|data|a|new) migrations?|reseed\w*|regenerat(?:e|ing)|"
    r"incidents?|runbook|playbook|on-?call|onboarding|benchmark(?:s|ing)?|profiling|bisect\w*|(?:un)?quarantin\w+|"
    r"(?:first.time|initial|one.time) set-?up|yearly|annual|quarterly|monthly|weekly)\b|"
    r"发布|發佈|部署|リリース|デプロイ|배포|릴리[스즈]|релиз|деплой"
)
_ADDS_A_THING = re.compile(
    r"(?:^|[:-] )\W*(?:\d+\W+)?(?:how to |steps to |checklist for |when )?"
    r"(?:add(?:ing)?|creat(?:e|ing)|updat(?:e|ing)|remov(?:e|ing)|register(?:ing)?|new) \S"
)
_WHEN_IT_FAILS = re.compile(r"\b(?:troubleshoot\w*|debugging|diagnosing)\b")
_HOW_IT_WORKS = re.compile(r"\b(?:patterns?|architecture|design|system|overview|lifecycle|module|service|api)$")
_EVERYDAY = re.compile(
    r"\b(?:commits?|committing|pull requests?|prs?|push\w*|(?:unit )?tests?|testing|lint\w*|features?|functionality|"
    r"code|changes?|bugs?|sessions?|tasks?|files?|branch(?:es)?|worktrees?|issues?|doc(?:s|umentation)?|changelog|"
    r"changesets?|notes|every|each|always|never|before|after|mandatory|required|important|critical|daily|this|"
    r"git|strategy|memory|plans?|status|history|progress|safety|polic(?:y|ies)|rules?|conventions?)\b"
)
_OF_A_RARE_TASK = re.compile(r"\b(?:release|deploy\w*) (?:notes|branch\w*|prs?)|quarantin\w+ tests?")
_OF_DAILY_WORK = re.compile(
    r"(?i)conventional commits|commit (?:messages?|format|prefix)|"
    r"before [^.\n]{0,30}\b(?:merging|committing|(?:each|every) (?:commit|pr))"
)
_THEN = re.compile(r"(?i)\b(?:then|finally|after that|afterwards)\b")
_STEP = re.compile(r"(?im)^[ \t#*]*(?:\d+[.)] |step \d)")
_ROUTINE = re.compile(
    r"(?:git (?:add|commit|push|pull|fetch|status|diff|log|show|checkout|switch|branch|rebase|merge|stash)|"
    r"gh (?:pr|run|issue|api)|\w+ (?:install|i|ci|sync|dev|run dev|start)|"
    r"ls|cat|echo|grep|rg|mkdir|cp|mv|rm|curl|source|export)\b"
)


class Procedure(NamedTuple):
    evidence: str
    is_occasional: bool
    """Whether its heading says so. Otherwise only sessions can."""
    commands: tuple[str, ...]
    """Those that show that a session did this task, unlike the tests that it also runs."""


def procedure_in(part: FilePart) -> Procedure | None:
    heading = re.sub(r"(?<=\w) \(.*", "", _bare(part.heading))
    if not heading or _EVERYDAY.search(_OF_A_RARE_TASK.sub("", heading)):
        return None
    adds = bool(_ADDS_A_THING.search(heading))
    is_named = bool(_OCCASIONAL.search(heading)) and not _HOW_IT_WORKS.search(heading)
    if part.tokens < (_LEAST_TOKENS if is_named else _LEAST_OF_A_VAGUER_TASK):
        return None
    names_a_skill = any(each.path.endswith(SKILL_FILE) for each in part.named)
    if names_a_skill or _OF_DAILY_WORK.search(part.text) or (_WHEN_IT_FAILS.search(heading) and "NEVER" in part.text):
        return None
    steps = len(_STEP.findall(part.text))
    orders = sum(is_order(_bare(each.text)) for each in part.statements)
    own = tuple(dict.fromkeys(" ".join(_without_values(words)) for words in part.commands if _is_telling(words)))
    is_numbered = steps >= _LEAST_STEPS and (orders + len(part.commands) >= 2 or not plain(part.text).isascii())
    is_only_steps = len(part.sections) == 1 and 3 * steps >= 2 * len(part.instructions)
    is_by_commands = (is_named and "migrat" not in heading) or bool(_WHEN_IT_FAILS.search(heading))
    if is_numbered and (is_named or adds or (own and is_only_steps)):
        form = counted(steps, "step")
    elif is_by_commands and own and orders + len(own) >= _LEAST_STEPS and (orders or code_blocks(part.text)):
        form = counted(len(part.commands), "command")
    elif is_named and "`" in part.text and len(_THEN.findall(part.text)) >= _LEAST_STEPS - 1:
        form = "steps in its sentences"
    elif adds and orders and code_blocks(part.text):
        form = "an example to follow"
    else:
        return None
    is_occasional = is_named or adds or is_by_commands
    task = "an occasional task" if is_occasional else "one task"
    return Procedure(f"It is a procedure for {task}, with {form}.", is_occasional, own)


def _bare(text: str) -> str:
    return re.sub(r"`[^`]*`", "§", text).replace("*", "").lower()


def _is_telling(words: Words) -> bool:
    return not purposes(words[:3]) and not _ROUTINE.match(" ".join(words))


def _without_values(words: Words) -> Words:
    """Return a command up to its first version or example, which differs each time that it is run."""
    return words[:1] + tuple(takewhile(lambda word: not re.search(r"\d|X\.Y|^[A-Z]+$", word), words[1:]))
