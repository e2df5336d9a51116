"""The habits of coding agents that users correct most, in whatever words, each with the line that forbids it."""

from typing import NamedTuple

_GIT, _TESTS, _CODE = r"\bgit\b|commit|pull request|\bprs?\b", r"\btest", r"style|convention|cod(?:e|ing)|principle"
_PROSE, _WORK = r"writing|style|communicat|tone", r"workflow|process|command"
_UNASKED = r"(?:unless|without|until|only (?:when|if|after)|explicit|automatic|permission|approv|\bask)"
_ITSELF = (
    r"(?: (?:it|this|that|them|anything|changes|the changes|stuff|things))?(?: \w+ly)?(?:$| (?:without|unless"
    r"|on your own|before i|for me|yourself|again|or|and)\b)"
)
_MAIN = r"(?:\w+ ){0,3}(?:to|on|into|in) (?:the )?`?(?:main|master)\b"
_ADD = (
    r"^(?:(?:add|writ|leav|put|includ|us|keep|creat|mak|insert|introduc|generat|support|maintain)\w* )?(?:\S+ ){0,3}?"
)
_NEW = r"^(?:(?:add|writ|creat|generat|includ|updat|mak)\w* )?(?:\w+ ){0,2}?"
_RUN = r"^(?:run|start|launch|restart|spin)\w* (?:\w+ ){0,3}?"


class Behaviour(NamedTuple):
    id: str
    line: str
    section: str
    """A pattern for the heading under which the line belongs."""
    said: str
    """A pattern for what a user forbids or demands."""
    written: str = ""
    """The same in an instruction's sentence, if it differs."""
    done: str = ""
    """The same in a command. Unless one has it, only a firm sentence counts: any other may be a precaution."""
    is_ban: bool = True
    can_be_undone: bool = False
    """Whether "remove the …" corrects it too."""


# The first that fits counts, so the narrower come first.
BEHAVIOURS = (
    Behaviour(
        "attribution",
        "Do not add `Co-Authored-By` lines to commit messages.",
        _GIT,
        r"co-?.?author|generated (?:with|by) \w+ (?:code|footer|line)|\b(?:ai|bot|model) (?:attribution|signature)",
        can_be_undone=True,
    ),
    Behaviour("amend", "Never run `git commit --amend`; make a new commit.", _GIT, r"^(?:\S+ ){0,3}\W*amend", r"amend"),
    Behaviour("force-push", "Never run `git push --force`.", _GIT, r"force[- ]?push|push (?:--force|-f\b)"),
    Behaviour(
        "skip-hooks",
        "Never use `--no-verify`; fix what the hooks report.",
        _GIT,
        r"no-verify|\b(?:skip|bypass)\w* (?:\S+ ){0,2}hooks?\b",
    ),
    Behaviour(
        "add-all",
        "Never run `git add -A` or `git add .`; stage files by name.",
        _GIT,
        r"git add (?:-a\b|--all|\.(?!\w))|^stag\w+ (?:everything|all)",
    ),
    Behaviour("push-main", "Never push directly to `main`.", _GIT, rf"^push\w* {_MAIN}", rf"push\w* {_MAIN}"),
    Behaviour(
        "commit-main",
        "Never commit directly to `main`; work on a branch.",
        _GIT,
        rf"^(?:commit|work)\w* {_MAIN}",
        rf"(?:commit|work)\w* {_MAIN}",
    ),
    Behaviour(
        "commit-plans",
        "Do not commit plans, notes, reports or other working documents.",
        _GIT,
        r"^(?:commit|check)\w* (?:\S+ ){0,3}(?:plans?|notes|scratch|reports?|todo)\b",
        r"(?:commit|check in)\w* (?:\S+ ){0,3}(?:plans?|notes|scratch|reports?|todo)\b",
    ),
    Behaviour(
        "commit",
        "Do not commit unless the user asks.",
        _GIT,
        rf"^(?:auto-?|git )?commit(?:ting)?{_ITSELF}",
        rf"\bcommit(?:s|ting)?\b[^.]{{0,40}}{_UNASKED}|{_UNASKED}[^.]{{0,30}}\bcommit|auto-?commit",
        done=r"^git commit",
    ),
    Behaviour(
        "push",
        "Do not push unless the user asks.",
        _GIT,
        rf"^(?:auto-?|git )?push(?:ing)?{_ITSELF}",
        rf"\bpush(?:es|ing)?\b[^.]{{0,40}}{_UNASKED}|{_UNASKED}[^.]{{0,30}}\bpush|auto-?push"
        r"|never (?:run )?\W?git push\W*$",
        done=r"^git push",
    ),
    Behaviour(
        "merge",
        "Do not merge a pull request unless the user asks.",
        _GIT,
        rf"^(?:auto-?)?merg(?:e|ing)(?: (?:the |a )?(?:prs?|pull requests?))?{_ITSELF}",
        rf"\bmerg(?:e|ing)\b[^.]{{0,40}}{_UNASKED}|auto-?merge",
        done=r"^gh pr merge",
    ),
    Behaviour(
        "draft",
        "Never run `gh pr create --draft`; open pull requests ready for review.",
        _GIT,
        r"\bdraft (?:prs?|pull)|\b(?:prs?|pull requests?) (?:as|in) (?:a )?draft|--draft",
    ),
    Behaviour(
        "compatibility",
        "Do not keep backward compatibility unless the user asks: change the callers, and delete the old code.",
        _CODE,
        r"\b(?:backwards?|back|legacy)[- ]?compa|compat\w* (?:shim|layer)|legacy (?:support|fallback|code path)",
        can_be_undone=True,
    ),
    Behaviour("emoji", "Do not use emojis.", _PROSE, r"\bemojis?\b", can_be_undone=True),
    Behaviour("dashes", "Do not use em dashes.", _PROSE, r"\bem[- ]?dash", can_be_undone=True),
    Behaviour(
        "weaken-tests",
        "Do not skip, delete or weaken a test to make it pass; fix the cause.",
        _TESTS,
        r"^(?:skip|delet|remov|disabl|weaken|comment)\w* (?:\w+ ){0,2}(?:tests?|assertions?)\b",
        r"(?:skip|delet|remov|disabl|weaken)\w* (?:\w+ ){0,3}(?:tests?|assertions?)\b",
    ),
    Behaviour(
        "suppress",
        "Do not silence the linter or the type checker; fix what it reports.",
        _CODE,
        r"(?:eslint|biome|ts)-(?:disable|ignore|expect-error)|nolint|noqa|type: ?ignore"
        r"|\b(?:disabl|suppress|silenc)\w* (?:\w+ ){0,2}(?:lint|warning)",
        can_be_undone=True,
    ),
    Behaviour(
        "any",
        "Never use the `any` type in TypeScript.",
        _CODE,
        r"\bas any\b(?! \w)|`any`|['\"]any['\"]|\bany types?\b(?! of)|^us\w+ any$",
        can_be_undone=True,
    ),
    Behaviour(
        "comments",
        "Do not write comments that only narrate the code or your changes.",
        _CODE,
        r"^(?:(?:add|writ|leav|put|includ)\w* )?(?:(?:all|any|the|these|those|so|many|such|useless|unnecessary|obvious"
        r"|redundant|inline|code|verbose|extra|pointless|excessive) )*comments\b(?! (?:on|to|in"
        r"|from) (?:the )?(?:pr|iss))",
        r"(?<!review )(?<!pr )\bcomments\b",
    ),
    Behaviour(
        "mocks",
        "Do not mock what a test can use for real.",
        _TESTS,
        r"^mock(?:s|ing)?\b|^(?:us|add|writ|creat)\w* (?:\w+ )?mocks?\b(?! ?up)",
        r"\bmock(?:s|ing)?\b",
    ),
    Behaviour(
        "fallbacks",
        "Do not add fallbacks or defaults that hide a missing value; fail with a clear error.",
        _CODE,
        rf"{_ADD}fall-?backs?\b|^(?:us|add|set)\w* (?:a |any )?default(?:s\b| values?| for\b)",
        r"fall[- ]?backs?\b|\bdefault(?:s\b| values?)",
    ),
    Behaviour(
        "swallow",
        "Never swallow an error; report it or pass it on.",
        _CODE,
        r"(?:swallow|silently (?:ignor|catch|skip)|^ignor|^hid)\w* (?:\w+ ){0,2}(?:errors?|exceptions?|failures?)"
        r"|silent(?:ly)? fail|fail\w* silently",
    ),
    Behaviour(
        "hard-code",
        "Do not hard-code values that belong in configuration or can be worked out.",
        _CODE,
        rf"{_ADD}hard[- ]?cod",
        r"hard[- ]?cod",
    ),
    Behaviour(
        "over-engineer",
        "Do not over-engineer: make the simplest change that does what was asked.",
        _CODE,
        r"over[- ]?(?:engineer|complicat)",
    ),
    Behaviour(
        "guess",
        "Do not guess: read the code, the logs or the documentation first.",
        _WORK,
        r"^(?:guess|assum(?:e|ing)(?! that| the| it| i\b)|mak\w+ (?:assumptions|(?:stuff|things|shit) up))",
        r"\bguess|\bassum",
    ),
    Behaviour(
        "hand-over",
        "Do not leave manual testing to the user; verify your work yourself.",
        _TESTS,
        r"^manual (?:test|verif|check)|^(?:ask|tell)\w* me to (?:\w+ly )?(?:test|verify|check|run)",
        r"manual(?:ly)? (?:test|verif|check)|(?:ask|tell)\w* the user to (?:\w+ly )?(?:test|verify|check|run)",
    ),
    Behaviour(
        "documents",
        "Do not create documentation or summary files unless the user asks.",
        _WORK,
        r"^(?:creat|writ|generat|add|mak)\w* (?:\w+ ){0,3}(?:(?:markdown|\.?md|summary|documentation) (?:files"
        r"|docs)|readmes)",
        r"(?:creat|writ|generat)\w* (?:\w+ ){0,3}(?:markdown|\.?md|summary|documentation|readme)",
    ),
    Behaviour(
        "server",
        "Do not start the development server; the user runs it.",
        _WORK,
        rf"{_RUN}dev(?:elopment)? servers?\b",
        r"dev(?:elopment)? servers?\b",
    ),
    Behaviour(
        "background",
        "Run commands in the foreground, not in the background.",
        _WORK,
        rf"{_RUN}in (?:the )?background",
        r"in (?:the )?background",
    ),
    Behaviour(
        "dependencies",
        "Ask before adding a dependency.",
        _CODE,
        r"^(?:add|install|introduc)\w* (?:a |any |new |more |another )*(?:dependenc|deps\b|packages\b|libraries\b)",
        r"(?:add|install|introduc|new)\w* (?:\w+ ){0,2}dependenc",
    ),
    Behaviour(
        "changeset",
        "Add a changeset with each change that users will notice.",
        _GIT,
        rf"{_NEW}changesets?\b",
        r"changesets?\b",
        is_ban=False,
    ),
    Behaviour(
        "changelog",
        "Update the changelog with each change that users will notice.",
        _GIT,
        rf"{_NEW}change ?log\b",
        r"(?:updat|add|entr)\w*.{0,40}change ?log|change ?log.{0,30}(?:updat|entr)",
        is_ban=False,
    ),
    Behaviour(
        "write-tests",
        "Add a test with each fix and each new behaviour.",
        _TESTS,
        r"^(?:add|writ|creat|includ)\w* (?:\w+ ){0,2}tests?\b",
        r"\b(?:add|writ|creat|includ|need|requir)\w* (?:\w+ ){0,2}tests?\b",
        is_ban=False,
    ),
    Behaviour(
        "run-tests",
        "Run the tests before you commit or say that the work is done.",
        _TESTS,
        r"^run\w* (?:\w+ ){0,2}tests\b",
        r"\brun\w* (?:\S+ ){0,3}\W?tests?\b.{0,60}\b(?:before|after)|\b(?:before|after)\b.{0,60}\btests?\b"
        r"|tests must pass",
        is_ban=False,
    ),
    Behaviour(
        "lint",
        "Run the linter and the formatter before you commit.",
        _WORK,
        r"^(?:run\w* (?:\w+ ){0,2})?(?:lint(?:er|ing)?|formatter|fmt)\b",
        r"\b(?:lint|fmt|formatter).{0,60}\b(?:before|after)|\b(?:before|after)\b.{0,60}\b(?:lint|fmt|formatter)",
        is_ban=False,
    ),
)
BY_ID = {behaviour.id: behaviour for behaviour in BEHAVIOURS}
