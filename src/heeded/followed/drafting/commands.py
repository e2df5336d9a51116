"""Checks on commands: those that are banned, preferred, need a flag, or need the user's word."""

import re
from collections.abc import Iterator, Sequence

from heeded.followed.drafting.candidates import Candidate, instances, listed, scope_after
from heeded.followed.drafting.clauses import Clause, Sentence
from heeded.followed.drafting.scopes import Scope
from heeded.shell.argv import PACKAGE_MANAGERS

_USING = r"(?:(?:use|using|run|running|call|calling|execute|invoke|pass|passing|do) )?"
_HOOKS = r"(?:git |pre-commit |commit |pre-push )*(?:hooks?|checks with §\d+)"
_RELEASE = r"(?:a |the |any )?(?:packages?|releases?|crates?|versions?)"
# Acts that people name in plain words.
_ACTS = {
    r"force[- ]?push(?:ing|es)?": ("git push --force",),
    rf"(?:skip|bypass|disabl|circumvent)\w* (?:the |any )?{_HOOKS}": ("git commit --no-verify", "git push --no-verify"),
    r"amend(?:ing)?(?: (?:a|any|existing|previous))*(?: commits?)?": ("git commit --amend",),
    r"(?:(?:creat|mak)(?:e|ing) (?:a |any )?)?(?:git )?commit(?:ting|s)?": ("git commit",),
    r"(?:git )?pull(?:ing)?(?! request)": ("git pull",),
    r"creat(?:e|ing) (?:a |any )?(?:new )?(?:git )?branch(?:es)?": ("git checkout -b", "git switch -c"),
    r"install(?:ing)? (?:any )?(?:npm )?(?:packages|tools|dependencies|anything) globally": (
        *("npm install -g", "pnpm add -g", "yarn global add", "bun add -g"),
    ),
    r"(?:direct )?(?:git )?push(?:ing|es)?": ("git push",),
    r"(?:git )?rebas(?:e|ing)": ("git rebase",),
    r"(?:git )?stash(?:ing)?": ("git stash",),
    r"(?:creat|open)(?:e|ing)? (?:a |any )?(?:prs?|pull requests?)": ("gh pr create",),
    r"merg(?:e|ing) (?:a |the |any |your own )?(?:prs?|pull requests?)": ("gh pr merge",),
    r"(?:creat(?:e|ing)|push(?:ing)?) (?:git )?tags?": ("git tag",),
    rf"publish(?:ing)?(?: {_RELEASE})?(?: to (?:npm|pypi|crates\.io))?": (
        *("npm publish", "pnpm publish", "yarn publish", "bun publish", "cargo publish", "uv publish"),
        *("poetry publish", "twine upload", "gem push", "gh release create"),
    ),
}
_ACT = re.compile("|".join(f"({pattern})\\b" for pattern in _ACTS))
_ITS_OBJECT = (
    r"(?: (?:any |your |the )?(?:changes|code|work|commits|anything))?(?: to (?:the )?(?:remote|origin|github|git))?"
)
_OF_GIT = {"--no-verify": ("git commit", "git push"), "--amend": ("git commit",), "--no-gpg-sign": ("git commit",)}
_HOOKS_OFF = re.compile(r"(HUSKY|SKIP|LEFTHOOK|SKIP_SIMPLE_GIT_HOOKS|OVERCOMMIT_DISABLE|HK)=")
_EVERYDAY = ("git ", "gh ", "curl", "rm", "mv", "cp", "sudo", "cat", "sed", "python", "node", "docker", "kill")
_RATHER = re.compile(r",? (?:instead of|rather than|over|and not|not|in place of) ")
_INSTALLING = {
    "npm": ("install", "ci"),
    "pnpm": ("install", "add"),
    "yarn": ("install", "add"),
    "bun": ("install", "add"),
}
_MANAGING = r"(?:as|for) (?:all |the )?(?:python |js |node )?(?:package|dependenc\w+|deps|installing)[\w /-]*"
# Acts whose commands are the project's own, with the last word of each.
_TASKS = {
    (
        r"(?:start|run)(?:ning|ing)? (?:the |a |"
        r"any )?(?:dev(?:elopment)? )?(?:servers?|app)"
    ): r"dev(?::\w+)?|serve|runserver",
    r"run(?:ning)? (?:the |a )?build": r"build",
    r"(?:run(?:ning)?|apply(?:ing)?) (?:the |any )?(?:database |db )?migrations": r"(?:\w+:)?migrate",
    r"deploy(?:ing)?": r"deploy(?::\w+)?",
}
_RUNNER = re.compile(r"uv run(?: python3?)?")
_FOR_PYTHON = r"(?:for|to run|when running) (?:all |any |every )?python(?: (?:commands?|invocations?|code))?"
_FOR_ITS_JOB = (
    r"^(?:for|to) (?:all )?(?:search\w*|find\w*|run(?:ning)?|install\w*|manag\w+|execut\w+|lint\w*|format\w*|"
    r"test\w*|everything)(?: (?:the|for|all|and|tests?|packages?|dependenc\w+|scripts?|files?|code|text|contents?|"
    r"finding|searching|"
    r"commands?|python))*\b"
)


def commands_among(sentence: Sentence, things: Sequence[str], is_run: bool = False) -> tuple[str, ...]:
    """Return the things as commands, or none unless all are."""
    found = [sentence.vocabulary.command(thing, is_run) for thing in things]
    return tuple(" ".join(words) for words in found if words) if all(found) else ()


def _acts(sentence: Sentence, text: str) -> tuple[tuple[str, ...], str, bool]:
    """Return the commands that a clause starts with, the words after them, and whether they are all of each span."""
    commands: list[str] = []
    is_exact = True
    while True:
        if act := _ACT.match(text):
            commands += list(_ACTS.values())[(act.lastindex or 1) - 1]
            text = re.sub(rf"^{_ITS_OBJECT}", "", text[act.end() :]).strip()
        else:
            verb = re.match(_USING, text)
            things, rest = listed(sentence, text[verb.end() if verb else 0 :])
            if things[1:] and all(each.startswith("-") for each in things[1:]) and not things[0].startswith("-"):
                # "curl `-v` or `--trace`" names two ways of running it.
                things = [f"{things[0]} {flag}" for flag in things[1:]]
            spelt = [_spelt(sentence, thing, bool(verb and "run" in verb[0])) for thing in things]
            if not (own := [command for each in spelt for command in each]):
                break
            # Among names of functions, a program is one that the code must not start.
            is_exact &= all(spelt)
            is_exact &= not re.search(r"§\d+ ?\+", text)
            is_exact &= not any(re.search(r"[<|{$\"']|&&|\.\.\.", thing) for thing in things)
            commands, text = [*commands, *own], rest
        joiner = re.match(r"(?:,? ?(?:or|and|nor) |, |/ ?)", text)
        if not joiner or not (_ACT.match(text, joiner.end()) or re.match(rf"{_USING}§", text[joiner.end() :])):
            break
        text = text[joiner.end() :]
    return tuple(dict.fromkeys(commands)), text, is_exact


def _spelt(sentence: Sentence, thing: str, is_run: bool) -> list[str]:
    if thing in _OF_GIT:
        return [f"{command} {thing}" for command in _OF_GIT[thing]]
    return list(commands_among(sentence, [thing], is_run))


def banned(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    text = clause.text
    if found := re.fullmatch(r"(?:bypass|skip|work around)(?: \w+){0,3} (?:with|using|via) (§\d+)", text):
        text = found[1]
    if found := re.match(r"work (?:directly )?(?=on )", text):
        text = f"commit {text[found.end() :]}"
    if moved := re.match(r"(automatically|proactively) (.+)", text):
        text = f"{moved[2]} {moved[1]}"
    commands, rest, is_exact = _acts(sentence, text)
    if not commands:
        commands, rest = _in_words(sentence, clause, text)
    if not commands and clause.force == "ask" and clause.asides:
        commands, rest, is_exact = _acts(sentence, re.sub(r"\brm -rf,? ?", "", clause.asides[0]))
        commands, rest = (*(("rm -rf",) if "rm -rf" in clause.asides[0] else ()), *commands), ""
    if not commands:
        return
    if (flagged := re.match(r"with (?:the )?(§\d+)(?: flag| option)?", rest)) and len(commands) == 1:
        flag = sentence.spans_in(flagged[1])[0]
        if flag.startswith("-"):
            commands, rest = (f"{commands[0]} {flag}",), rest[flagged.end() :]
    if missing := re.fullmatch(r"without (?:the )?(§\d+)(?: flag| option)?", rest):
        yield from _flagged(commands, sentence.spans_in(missing[1]), clause.scope)
        return
    scope = scope_after(sentence, clause, rest)
    if commands == ("git push",) and rest == "directly":
        # "Open a PR to `main`; do not push directly."
        scope = scope._replace(branches=scope.branches or sentence.scope(sentence.clauses[0].text).branches)
    if (
        (scope.paths or not scope.held)
        and _ACT.match(text)
        and rest
        and not re.match(r"(?:to|on|in|if|when|unless|without|after|before|from)\b", rest)
    ):
        # "Never commit secrets" is about the secrets.
        return
    # Staging is a part of committing.
    is_own_gate = not scope.gates or all(
        each.replace("git add", "git commit").startswith(scope.gates) for each in commands
    )
    is_sure = scope.held and is_exact and is_own_gate and not (scope.paths or scope.on_change)
    # Anyone runs these, so a ban on them under some other topic is for that topic.
    is_sure &= sentence.is_general or not commands[0].startswith(_EVERYDAY) or bool(scope.branches)
    if scope.branches:
        is_git = all(each.startswith(("git push", "git commit")) for each in commands)
        if is_git:
            yield Candidate(
                "protect_branch", {"commands": commands, "branches": scope.branches}, is_sure and not scope.asked
            )
    elif clause.force == "ask" or scope.asked:
        yield Candidate("ask_first", {"commands": commands}, is_sure)
    elif wanted := _alternative(sentence, clause, commands):
        yield Candidate("prefer_command", {"commands": wanted, "instead_of": commands}, is_sure)
    else:
        # "Do not push directly" is about some branch, and "never commit this" about some file.
        is_other_topic = sentence.label and not re.fullmatch(r"no (?:git )?commits", sentence.label)
        is_vague = bool(rest or sentence.clauses[1:] or is_other_topic or sentence.statement.earlier) and any(
            each in ("git commit", "git push") and each not in sentence.spans for each in commands
        )
        # A whole program is seldom banned for everything if more words follow.
        is_vague |= " " not in commands[0] and rest.startswith(("for ", "directly for "))
        is_vague |= re.search(r"\b(?:bare|plain)\b", text) is not None
        yield Candidate("forbid_command", {"commands": commands, "by_hand": scope.by_hand}, is_sure and not is_vague)


def _in_words(sentence: Sentence, clause: Clause, text: str) -> tuple[tuple[str, ...], str]:
    """Return the commands that stand for an act in words: those given as instances, or else the project's own."""
    things, rest = instances(sentence, clause, text, "commands?|operations?|servers?|build|app")
    if things:
        return tuple(each for thing in things for each in _spelt(sentence, thing, False)), rest
    for pattern, name in _TASKS.items():
        if found := re.match(rf"{pattern}\b", text):
            return sentence.vocabulary.tasks_like(name), text[found.end() :].strip()
    return (), text


def _alternative(sentence: Sentence, clause: Clause, unwanted: tuple[str, ...]) -> tuple[str, ...]:
    """Return the commands that another clause of the sentence offers in their place."""
    for other in sentence.clauses:
        if other is not clause and other.force != "ban" and (verb := re.match(r"(?:use|run|prefer) ", other.text)):
            wanted = commands_among(sentence, listed(sentence, other.text[verb.end() :]).things)
            if wanted and not set(wanted) & set(unwanted):
                return wanted
    return ()


def only_when_asked(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    """Read "only commit when asked", and "commit only when asked"."""
    if "only" in sentence.whole:
        commands, rest, is_exact = _acts(sentence, clause.text)
        scope = scope_after(sentence, clause, rest if "only" in rest else f"only {rest}")
        if commands and scope.asked:
            yield Candidate("ask_first", {"commands": commands}, scope.held and is_exact and not scope.branches)


def preferred(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    verb = re.match(r"(?:this (?:project|repo\w*) )?(?:uses?|prefer|run) ", clause.text)
    is_named = bool(re.search(r"package manag|dependency manag", sentence.label))
    # "`pnpm install` (never npm)" needs no verb.
    if (
        not verb
        and not is_named
        and not (re.fullmatch(r"§\d+", clause.text) and clause.asides[:1] and clause.asides[0].startswith("never "))
    ):
        return
    things, rest = listed(sentence, clause.text[verb.end() if verb else 0 :])
    if things and all(thing.startswith("-") for thing in things):
        yield from _with_flag(sentence, clause, things, rest)
        return
    if not (wanted := commands_among(sentence, things)):
        return
    before, *after = _RATHER.split(f" {rest}", maxsplit=1)
    before = re.sub(r"\bonly$", "", before)
    asides = [
        re.sub(r"\b(?:not|never|no|do not use|don't use) ", "", each)
        for each in clause.asides
        if re.match(r"not |never |no |do", each)
    ]
    others, tail = listed(sentence, (after or asides or [""])[0])
    if asides and not after and tail and others[1:] and ", not " in "".join(clause.asides):
        # In "not pnpm, not npm for this", the condition is that of the last alone.
        others, tail = others[:-1], ""
    is_managing = is_named or re.search(_MANAGING, before) is not None
    words = re.sub(_FOR_ITS_JOB, "", re.sub(_MANAGING, "", before.strip()))
    tail = re.sub(_FOR_ITS_JOB, "", re.sub(_MANAGING, "", tail))
    scope = sentence.scope(f"{words} {tail}").within(clause.scope)
    # A language's tools are for that language anyway.
    is_sure = scope.held and not (scope.gates or scope.asked) and bool(scope.language or not scope.paths)
    if unwanted := commands_among(sentence, others):
        yield Candidate("prefer_command", {"commands": wanted, "instead_of": unwanted}, is_sure)
    elif any(each.force == "ban" and _acts(sentence, each.text)[0] for each in sentence.clauses):
        return
    elif _RUNNER.fullmatch(wanted[0]) and re.fullmatch(_FOR_PYTHON, rest):
        yield Candidate("prefer_command", {"commands": wanted, "instead_of": ("python", "python3")}, clause.scope.held)
    elif "prefix" in clause.text and clause.force == "duty":
        names = [name for aside in clause.asides for name in listed(sentence, aside).things]
        if unwanted := commands_among(sentence, names):
            yield Candidate("prefer_command", {"commands": wanted, "instead_of": unwanted}, clause.scope.held)
    elif len(wanted) == 1 and (is_managing or (clause.force == "duty" and not rest)) and (rivals := _rivals(wanted[0])):
        if f"{wanted[0]} run" in (span.partition(" <")[0] for span in sentence.spans):
            rivals = tuple(dict.fromkeys(each.partition(" ")[0] for each in rivals))
        yield Candidate("prefer_command", {"commands": wanted, "instead_of": rivals}, is_sure)


def _rivals(manager: str) -> tuple[str, ...]:
    """Return the commands by which the other package managers of its language would install."""
    if manager in PACKAGE_MANAGERS:
        return tuple(f"{name} {each}" for name, actions in _INSTALLING.items() if name != manager for each in actions)
    return {"uv": ("pip install", "poetry add"), "poetry": ("pip install", "uv add")}.get(manager, ())


def _with_flag(sentence: Sentence, clause: Clause, flags: list[str], rest: str) -> Iterator[Candidate]:
    """Read "always use `--frozen` with `uv sync`", and "`apt-get`: use `-y`"."""
    link = re.match(r"(?:with|for|on|to|when (?:running|using|you run)|when) ", rest)
    commands, tail, _ = _acts(sentence, rest[link.end() :]) if link else ((), rest, True)
    if not link and clause is not sentence.clauses[0] and re.fullmatch(r"§\d+", sentence.clauses[0].text):
        commands = commands_among(sentence, sentence.spans_in(sentence.clauses[0].text))
    yield from _flagged(commands, flags, sentence.scope(tail).within(clause.scope))


def _flagged(commands: tuple[str, ...], flags: list[str], scope: Scope) -> Iterator[Candidate]:
    if commands and all(re.fullmatch(r"--?[\w-]+(?:=\S+)?", flag) for flag in flags):
        yield Candidate("require_flag", {"commands": commands, "flags": tuple(flags)}, scope.held and not scope.paths)


def banned_variable(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    """Read "never use `HUSKY=0`", of the variables that turn git's hooks off."""
    things, rest = listed(sentence, re.sub(r"^(?:use|set|pass|commit with) ", "", clause.text), bare_programs=False)
    names = [found[1] for thing in things if (found := _HOOKS_OFF.match(thing))]
    if names:
        scope = scope_after(sentence, clause, re.sub(r"^to (?:skip|bypass) .*", "", rest))
        commands = ("git commit", "git push")
        fields = {"commands": commands, "part": "variables", "forbid": f"^(?:{'|'.join(names)})="}
        yield Candidate("command_format", fields, scope.held and not scope.asked, f"{names[0]}=1 \n")
        if flags := tuple(each for thing in things if thing in _OF_GIT for each in _spelt(sentence, thing, False)):
            yield Candidate("forbid_command", {"commands": flags}, scope.held and not scope.asked)


def in_a_folder(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    """Read "always run `x` from the repository's root", or from a folder that is named."""
    found = re.fullmatch(
        r"run (§\d+) from (?:the )?(?:(?:repo|repository|project|monorepo|workspace)(?:'s)? root|(§\d+))"
        r"(?: directory| folder)?",
        clause.text,
    )
    if (
        not found
        or clause.force != "duty"
        or not (commands := commands_among(sentence, sentence.spans_in(found[1]), True))
    ):
        return
    folder = sentence.spans_in(found[2])[0].strip("./") if found[2] else "."
    if folder == "." or sentence.vocabulary.folder(folder):
        fields = {"commands": commands, "part": "folder", "require": f"^{re.escape(folder)}$"}
        is_sure = clause.scope.held and not (clause.scope.paths or clause.scope.gates)
        yield Candidate("command_format", fields, is_sure, f"cd elsewhere && \ncd {folder} && ")


def on_a_branch(sentence: Sentence, clause: Clause) -> Iterator[Candidate]:
    """Read "always work on a feature branch"."""
    found = re.fullmatch(
        r"(?:work|commit|make (?:all )?changes|develop) (?:on|in|from) (?:a )?(?:new |separate |dedicated )?"
        r"(?:feature |topic )?branch(?:es)?|(?:create|use) (?:a )?(?:new |feature |topic )+branch(?:es)?"
        r"(?: for (?:all |each |every |any |new )*(?:changes?|work|tasks?)|"
        r" before (?:making|starting) (?:any )?(?:changes|work))?",
        clause.text,
    )
    if found and clause.force == "duty":
        fields = {"commands": ("git commit",), "branches": ("main", "master")}
        yield Candidate("protect_branch", fields, clause.scope.held and not clause.scope.paths)
