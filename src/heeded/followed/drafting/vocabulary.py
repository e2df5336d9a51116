"""What words mean in one project: its commands, its paths, its languages and its branches."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

from heeded.followed.drafting.checks import CHECKS, Check, is_check
from heeded.followed.drafting.statements import Statement
from heeded.project.tasks import TaskFile
from heeded.shell.argv import PACKAGE_MANAGERS, Words, unwrapped

# Programs that any project may name. Those of its own come from its tasks, its files and its code blocks.
_USUAL_PROGRAMS = frozenset(
    """git gh glab npm npx pnpm pnpx yarn bun bunx node deno pip pip3 uv uvx poetry pipenv conda python python3 pytest
    ruff mypy pyright black flake8 isort tox nox cargo go gofmt golangci-lint make just mise task dotnet mvn gradle
    docker docker-compose kubectl helm terraform rm cp mv sudo curl wget grep rg find fd sed awk cat prek pre-commit
    jest vitest eslint prettier biome oxlint oxfmt tsc bundle rake rspec rubocop ruby gem mix bazel brew apt apt-get
    composer php flutter dart swift xcodebuild cmake turbo nx ssh scp pkill killall kill bash sh""".split()  # noqa: SIM905
)
_ENGLISH = frozenset(("go", "make", "just", "task", "find", "black", "node", "kill", "cat", "mix", "gem", "bundle"))
"""Without backticks these are ordinary words."""
_USUAL_TASKS = ("dev", "build", "test", "lint", "start", "format", "check", "typecheck", "deploy", "release")
LANGUAGES: dict[str, tuple[str, ...]] = {
    "typescript": ("*.ts", "*.tsx"),
    "javascript": ("*.js", "*.jsx", "*.mjs", "*.cjs"),
    "python": ("*.py",),
    "rust": ("*.rs",),
    "go": ("*.go",),
    "ruby": ("*.rb",),
    "java": ("*.java",),
    "kotlin": ("*.kt",),
    "swift": ("*.swift",),
    "csharp": ("*.cs",),
    "php": ("*.php",),
}
TEST_FILES = ("*.test.*", "*.spec.*", "*_test.*", "test_*.py", "*_spec.rb")
TEST_FOLDERS = ("tests/", "test/", "__tests__/", "spec/")
CODE_FILES = ("*", "!*.md", "!*.mdx", "!*.rst", "!*.txt")
LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "uv.lock": "uv",
    "poetry.lock": "poetry",
    "pdm.lock": "pdm",
    "Cargo.lock": "cargo",
    "go.sum": "go",
    "Gemfile.lock": "bundle",
    "composer.lock": "composer",
}
_SUFFIXES = (
    "lock lockb json jsonc yaml yml toml md mdx txt env snap cs py pyi ts tsx js jsx mjs cjs go rs rb java kt "
    "swift php "
    "xlf prisma erb ex exs config sql sh css scss html vue svelte proto graphql xml "
    "gradle csproj ini cfg sum mod dart c h cpp api"
)
_PATH = re.compile(
    rf"[\w.*@{{}},\[\]-]*(?:/[\w.*@{{}},\[\]-]*)+|[\w*.-]*\.(?:{_SUFFIXES.replace(' ', '|')})\*?|\.env[\w.*]*"
)
_MAX_COMMANDS = 10
_GENERATED = re.compile(r"(?:^|/)(?:_{0,2}generated_{0,2}/)|\.(?:generated|gen|g|pb)\.\w+$|_(?:pb2|generated)\.\w+$")


class Vocabulary:
    def __init__(
        self,
        files: Callable[[], Sequence[str]] = tuple,
        tasks: Callable[[], Sequence[TaskFile]] = tuple,
        text_of: Callable[[str], str] = lambda path: "",
    ) -> None:
        self._files, self._tasks, self._text_of = files, tasks, text_of
        self.shown: set[str] = set()
        """The programs that the instructions' code blocks run."""
        self._code: list[str] = []
        self.tools: set[str] = set()
        """The names of the project's skills and subagents."""

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._files():
            found.setdefault(path.rpartition("/")[2], []).append(path)
        return found

    def read(self, statements: Sequence[Statement]) -> None:
        """Note the code of the file whose statements come next."""
        lines = [line for statement in statements for line in statement.code]
        self.shown.update(found[1] for line in lines if (found := re.match(r"([a-z][\w-]+) [\w-]", line)))
        self._code = [*lines, *(span for each in statements for span in re.findall(r"`([^`]+)`", each.text))]

    def is_program(self, word: str) -> bool:
        """Return whether a word is a program's name, even without backticks."""
        return word in _USUAL_PROGRAMS and word not in _ENGLISH

    def command(self, span: str, is_run: bool = False) -> Words | None:
        """Return a span's words up to its first placeholder, if it is a command. `is_run` if the sentence says so."""
        words: list[str] = []
        for word in span.partition(" #")[0].split():
            if not re.fullmatch(r"[\w./:=@*+,^~-]+", word) or "..." in word.removesuffix("/..."):
                break
            if words or "=" not in word:
                words.append(word)
        if not words or re.search(r"\w\(", span.split()[0]):
            return None
        program = words[0]
        if words == [program] and program in _USUAL_TASKS:
            return tuple((self.task(program) or "").split()) or None
        is_script = re.fullmatch(r"\./[\w./-]+|(?:scripts?|bin|tools)/[\w./-]+|[\w./-]+\.sh", program) is not None
        is_named = program in _USUAL_PROGRAMS or program in self.shown
        is_said = is_run and re.fullmatch(r"[a-z][\w-]+", program) is not None
        return tuple(words) if is_script or is_named or is_said else None

    def path(self, span: str) -> str | None:
        """Return a span as a pattern, if it is a path."""
        path = re.sub(r"^\*/", "**/", span.removeprefix("./"))
        if path.startswith(("@", "/", "~", "..")) or "://" in path or "..." in path:
            return None
        if path.removeprefix(".") in _SUFFIXES.split() and path[0] == "." and path != ".env":
            return f"*{path}"
        is_known = (path in self._names and ("." in path or not path.islower())) or re.fullmatch(r"[\w.-]+\*", path)
        return path if _PATH.fullmatch(path) or is_known else None

    def folder(self, name: str) -> str | None:
        """Return the folder at the root that has this name."""
        return f"{name}/" if name in self._folders else None

    def only_folder(self, name: str) -> str | None:
        """Return the folder of this name at the root, or else the only one anywhere."""
        found = [each for each in self._folders if each.endswith(f"/{name}")]
        return self.folder(name) or (f"{found[0]}/" if len(found) == 1 else None)

    @cached_property
    def _folders(self) -> set[str]:
        parents = {path.rpartition("/")[0] for path in self._files()}
        return {each[: end.start()] for each in parents for end in re.finditer(r"/|$", each)}

    def task(self, name: str) -> str | None:
        """Return the command that runs the root's task of this name."""
        files = (file for file in self._tasks() if not file.folder and name in file.scripts)
        return next((f"{self._runners[file.runner]} {name}" for file in files), None)

    @cached_property
    def _runners(self) -> dict[str, str]:
        return {"npm": f"{self.package_manager or 'npm'} run", "make": "make", "just": "just", "mise": "mise run"}

    def tasks_like(self, pattern: str) -> tuple[str, ...]:
        """Return the root's tasks, and the commands that the file shows, whose last word is such."""
        names = (name for file in self._tasks() if not file.folder for name in file.scripts)
        found = [*filter(None, map(self.task, names)), *self.commands_shown()]
        fitting = (each for each in reversed(found) if re.fullmatch(pattern, each.rpartition(" ")[2]))
        return tuple({each.replace(" run ", " "): each for each in fitting}.values())[::-1][:_MAX_COMMANDS]

    def located(self, path: str) -> list[str]:
        """Return the files whose path ends so."""
        return [each for each in self._names.get(path.rpartition("/")[2], ()) if f"/{each}".endswith(f"/{path}")]

    @cached_property
    def package_manager(self) -> str | None:
        locked = (tool for name, tool in LOCK_FILES.items() if name in self._names.get(name, ()))
        return next((tool for tool in locked if tool in PACKAGE_MANAGERS), None)

    @cached_property
    def lock_files(self) -> tuple[str, ...]:
        return tuple(name for name in LOCK_FILES if name in self._names) or tuple(LOCK_FILES)

    @cached_property
    def generated_files(self) -> tuple[str, ...]:
        """Return patterns for the files that git's attributes mark as generated, or that are named so."""
        marked = re.findall(r"(?m)^(\S+) .*linguist-generated(?:=true)?(?:\s|$)", self._text_of(".gitattributes"))
        marks = {found[0].lstrip("/") for path in self._files() if (found := _GENERATED.search(path))}
        return (*marked, *sorted(mark if mark.endswith("/") else f"*{mark}" for mark in marks))

    @cached_property
    def migration_folders(self) -> tuple[str, ...]:
        folders = (re.match(r".*?(?:^|/)(?:migrations|migrate|alembic/versions)/", path) for path in self._files())
        return tuple(sorted({found[0] for found in folders if found}))[:10] or ("migrations/",)

    @cached_property
    def languages(self) -> list[str]:
        """Return the languages that have a tenth of the code's files, the most first."""
        suffixes = Counter(os.path.splitext(path)[1] for path in self._files())
        counts = Counter({name: sum(suffixes[each[1:]] for each in globs) for name, globs in LANGUAGES.items()})
        return [name for name, count in counts.most_common() if count and 10 * count >= counts.total()]

    def commands_for(self, check: Check) -> tuple[str, ...]:
        """Return the commands of which any one is such a check: the project's, and those that the file shows."""
        found = [command for name in CHECKS[check].tasks if (command := self.task(name))]
        found += [command for name, command in CHECKS[check].by_file.items() if name in self._names]
        if check == "test" and "pytest" in self._text_of("pyproject.toml"):
            found.append("pytest")
        if check == "test" and found:
            scripts = (file.scripts.get("test", ()) for file in self._tasks())
            found += re.findall(r"\b(?:vitest|jest|mocha|pytest|bun test)\b", " ".join(map(" ".join, scripts)))
        found += [command for command in self.commands_shown() if is_check(command, check)]
        # `pnpm test` is `pnpm run test`.
        return tuple({each.replace(" run ", " "): each for each in reversed(found)}.values())[::-1][:_MAX_COMMANDS]

    def commands_shown(self) -> list[str]:
        """Return the commands in the code of the file that is being read, without their options."""
        parts = (part.strip() for line in self._code for part in line.split("&&"))
        return list(dict.fromkeys(gist(words) for part in parts if (words := self.command(part)) and words[1:]))


def gist(words: Words) -> str:
    """Return a command without the options and files that a run of it may well leave out."""
    inner = unwrapped(words)[-1]
    start = len(words) - len(inner) + 1
    end = next((index for index in range(start, len(words)) if re.match(r"-|\.|.*[/*=]|.*\.\w+$", words[index])), None)
    takes_script = inner[0] in ("node", "python", "python3", "bash", "sh", "bun", "ruby", "deno") and end == start
    if (
        end is not None
        and (takes_script or words[start - 1 : end] in (("uv", "run"), ("bun", "run")))
        and not words[end].startswith("-")
    ):
        end += 1
    # The options of `pnpm --filter web test` stand before what matters.
    return " ".join(words if end == start and inner[0] in (*PACKAGE_MANAGERS, "make", "git") else words[:end])
