"""Random trees for Claude Code."""

import json
import posixpath
from random import Random
from typing import Any

from heeded.agents.claude import instructions as agents_md
from heeded.loaded.selfcheck.cases import Case, Content

_FOLDERS = ("repo", "repo", "repo", "repo/pkg", "repo/pkg/api", "repo/src", "repo/my docs", ".")
_NAMES = (
    *("CLAUDE.md", "CLAUDE.md", "AGENTS.md", "AGENTS.md", "AGENTS.md", ".claude/CLAUDE.md", "CLAUDE.local.md"),
    *(".claude/AGENTS.md", "claude.md", "AGENT.md"),
)
_DOCUMENTS = (
    *("repo/docs/a.md", "repo/docs/b.md", "repo/docs/deep/c.md", "repo/pkg/notes.md", "repo/pkg/api/ref.txt"),
    *("repo/docs/two words.md", "repo/guide.mdx", "repo/Makefile", "repo/src/_x_.md", "shared/team.md", "home/mine.md"),
)
_SOURCES = ("repo/src/a.ts", "repo/src/ui/B.tsx", "repo/pkg/m.py", "repo/pkg/api/src/h.py", "repo/my docs/t.ts")
_IMPORTS = (
    *("@{}", "@{}", "@{}", "@./{}", "See @{}.", "See @{}, then go.", "(see @{})", "(@{})", "**@{}**", "@{}#part"),
    *(
        "`@{}`",
        "`see @{} now`",
        "- `see @{} now`",
        "- @{}",
        "1. Read @{}",
        "> @{}",
        "## @{}",
        "```\n@{}\n```",
        "    @{}",
    ),
    *("<!-- @{} -->", "<!-- c --> @{}", "<div>\n@{}\n</div>", "[@{}](x)", "me@{}", "| a |\n|---|\n| @{} |", "\\@{}"),
)
_PROSE = (
    *(
        "{}",
        "{}",
        "# {}",
        "- {}\n- more",
        "<!-- {} -->",
        "<!--\n{}\n\nmore\n-->",
        "Text <!-- {} --> text.",
        "é 日本 {} 😀",
    ),
    *("<!-- x --> {}", "```\n<!-- {} -->\n```", "- item\n  <!-- {} -->", "  <!-- {} -->", "> <!-- {} -->", "---\n{}"),
    *("Contents of the {}:", "<b>{}</b>  ", "\t{}"),
)
_PATTERNS = (
    *("src/**", "src/**/*.ts", "**/*.py", "*.ts", "pkg", "pkg/api/**", "./src/**", "SRC/*", "**/*.{ts,tsx}", "/src"),
    *("**", "api/", "*", "m.p?", "[a-h].*", "docs/**", "!*.ts", "src/*", "{pkg,src}/**", "my docs/*"),
)
_SCOPES = ('paths: "{}"', "paths: {}", 'paths:\n  - "{}"\n  - "{}"', "paths:\n  - {}", "paths: {}, {}", 'globs: "{}"')
_DESCRIPTIONS = (
    *("description: {}", "description: {}", 'description: "{}"', "description: Use when: {}", "description: {} # why"),
    *(
        "description: >\n  {}\n  and more",
        "description: |\n  {}\n\n  - one: two",
        "description: <b>{}</b> é 日本",
        "x: {}",
    ),
    *("description: {}\n bad: [", "description: first\ndescription: {}", "description: [{}]", "description: {} --- x"),
)
_SKILL_FIELDS = ("disable-model-invocation: true", "user-invocable: false", "argument-hint: [a] [b]", "name: other")
_SKILL_NAMES = ("deploy", "lint", "Lint-all", "code-review", "a_b", "a-b", "init", "test2")
_EXCLUDES = (
    *("**/CLAUDE.md", "**/AGENTS.md", "**/rules/**", "{root}/repo/pkg/**", "CLAUDE.md", "**/docs/*.md"),
    *("{root}/home/.claude/CLAUDE.md", "**/*.{local,x}.md", "**/home/**"),
)
_DENIALS = (
    "Read(./CLAUDE.md)",
    "Read(docs/**)",
    "Read(/pkg/**)",
    "Read(*.local.md)",
    "Read(//**/AGENTS.md)",
    "Agent(lint)",
)
_VARIABLES = (
    *(("DISABLE_TELEMETRY", "1"), ("DO_NOT_TRACK", "1"), ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1")),
    *(("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"), ("SLASH_COMMAND_TOOL_CHAR_BUDGET", "6600")),
    *(("CLAUDE_CODE_USE_BEDROCK", "1"), ("CLAUDE_CODE_USE_VERTEX", "1"), ("ANTHROPIC_MODEL", "claude-sonnet-4-5")),
    *(("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"), ("CLAUDE_CODE_DISABLE_1M_CONTEXT", "1")),
)
_OPTIONS = (
    *(("--model", "claude-haiku-4-5"), ("--model", "sonnet"), ("--setting-sources", "user,project"), ("--bare",)),
    *(("--setting-sources", "user,local"), ("--append-system-prompt", "CANARY-appended"), ("--tools", "Read,Agent")),
    *(("--disable-slash-commands",), ("--settings", '{"claudeMdExcludes":["**/a.md"],"language":"CANARY-flag"}')),
)


def random_case(random: Random) -> Case:
    return _Tree(random).case()


class _Tree:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._count = 0
        self._files: dict[str, Content] = dict.fromkeys(_SOURCES, "x = 1\n")
        self._env: dict[str, str] = {}
        self._args: list[str] = []
        self._config = "home/.claude"
        self._user_settings: dict[str, Any] = {}

    def case(self) -> Case:
        random = self._random
        cwd = random.choice(("repo", "repo", "repo", "repo/pkg", "repo/pkg/api"))
        if self._chance(0.1):
            self._config = "cfg"
            self._env["CLAUDE_CONFIG_DIR"] = "{root}/cfg"
        if self._chance(0.12):
            self._args += ["--add-dir", "{root}/lib"]
            self._env["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = random.choice(("1", "1", "0"))
        self._instructions()
        self._rules()
        self._skills()
        self._memory()
        self._plugin()
        self._style()
        self._settings(cwd)
        self._env |= dict(random.sample(_VARIABLES, random.choice((0, 0, 0, 1, 2))))
        self._args += random.choice(_OPTIONS) if self._chance(0.3) else ()
        return Case(
            files=self._files,
            git=("repo",) if self._chance(0.9) else (),
            cwd=cwd,
            env=self._env,
            args=tuple(self._args),
            prompt=f"Explain @{{root}}/{random.choice(_SOURCES[:4])} now." if self._chance(0.08) else None,
            script=tuple(self._touch() for _ in range(random.choice((0, 1, 2, 3)))),
            seen=None,
        )

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _canary(self) -> str:
        self._count += 1
        return f"CANARY-{self._count}"

    def _folder(self) -> str:
        return self._random.choice((*_FOLDERS, "lib") if "--add-dir" in self._args else _FOLDERS)

    def _shelf(self) -> str:
        shelves = (f"{self._folder()}/.claude",) * 4 + ("repo/.claude", self._config, "etc/claude-code/.claude")
        return self._random.choice(shelves)

    def _put(self, path: str, text: str) -> None:
        """Sometimes with CRLF or a BOM, or as a link to a file elsewhere."""
        path = posixpath.normpath(path)
        text = text.replace("\n", "\r\n") if self._chance(0.08) else text
        text = f"\ufeff{text}" if self._chance(0.04) else text
        if self._chance(0.1) and not path.startswith("etc/"):
            target = f"{self._random.choice(('repo/linked', 'repo/pkg/linked', 'shared'))}/{self._count}.md"
            self._link(path, target)
            path = target
        self._files[path] = text

    def _link(self, path: str, target: str) -> None:
        self._files[path] = {"symlink": posixpath.relpath(f"/{target}", f"/{posixpath.dirname(path)}")}

    def _text(self, path: str) -> str:
        random = self._random
        blocks = [random.choice(_PROSE).format(self._canary()) for _ in range(random.choice((0, 1, 1, 2, 2, 3, 4)))]
        for _ in range(random.choice((0, 0, 1, 1, 2, 3))):
            target = random.choice((*_DOCUMENTS, *_DOCUMENTS[:4], "repo/AGENTS.md", "repo/CLAUDE.md"))
            name = posixpath.relpath(f"/{target}", f"/{posixpath.dirname(path)}")
            if path.startswith("etc/") or self._chance(0.1):
                name = "~/mine.md" if target.startswith("home/") else f"{{root}}/{target}"
            blocks.append(random.choice(_IMPORTS).format(name.replace(" ", "\\ ") if self._chance(0.8) else name))
        random.shuffle(blocks)
        return "".join(block + random.choice(("\n\n", "\n\n", "\n\n", "\n")) for block in blocks)

    def _instructions(self) -> None:
        random = self._random
        paths = [f"{self._folder()}/{random.choice(_NAMES)}" for _ in range(random.randint(1, 6))]
        paths += [path for path in (f"{self._config}/CLAUDE.md", "etc/claude-code/CLAUDE.md") if self._chance(0.25)]
        for path in (*paths, *random.sample(_DOCUMENTS, random.randint(3, 9))):
            header = f"---\ntitle: {self._canary()}\n---\n" if self._chance(0.1) else ""
            self._put(path, header + self._text(path))
        if self._chance(0.15):
            folder = self._folder()
            self._link(posixpath.normpath(f"{folder}/CLAUDE.md"), f"{folder}/AGENTS.md")

    def _scope(self) -> str:
        return self._random.choice(_SCOPES).format(*self._random.sample(_PATTERNS, 2))

    def _rules(self) -> None:
        random = self._random
        for _ in range(random.choice((0, 1, 2, 3, 5))):
            path = f"{self._shelf()}/rules/{random.choice(('a.md', 'b.md', 'Z.md', 'sub/c.md', 'd.mdc'))}"
            header = f"---\n{self._scope()}\n---\n" if self._chance(0.6) else ""
            self._put(path, f"{header}{self._canary()}\n\n{self._text(path)}")
        if self._chance(0.1):
            team = random.choice(("repo/team", "shared/rules"))
            self._link("repo/.claude/rules/team", team)
            self._files[f"{team}/t.md"] = f"{self._canary()}\n"

    def _skills(self) -> None:
        random = self._random
        for _ in range(random.choice((0, 1, 2, 4, 7))):
            name = random.choice(_SKILL_NAMES)
            layout = random.choice(("skills/{}/SKILL.md",) * 5 + ("commands/{}.md", "commands/g/{}.md", "skills/{}.md"))
            words = self._canary() + " word" * random.choice((0, 0, 3, 40, 303, 306)) + f" {self._canary()} end"
            fields = [random.choice(_DESCRIPTIONS).format(words)]
            fields += [random.choice(_SKILL_FIELDS)] if self._chance(0.3) else []
            fields += [f"when_to_use: {self._canary()}"] if self._chance(0.15) else []
            fields += [self._scope()] if self._chance(0.15) else []
            header = "---\n{}\n---\n".format("\n".join(fields)) if self._chance(0.9) else ""
            self._put(f"{self._shelf()}/{layout.format(name)}", f"{header}# {self._canary()}\n\n{self._canary()}\n")
        for number in range(random.randint(18, 34) if self._chance(0.1) else 0):
            words = self._canary() + " word" * random.randint(100, 290)
            self._files[f"repo/.claude/skills/bulk{number}/SKILL.md"] = f"---\ndescription: {words}\n---\nBody.\n"
        for _ in range(random.choice((0, 0, 1, 3))):
            name = random.choice(_SKILL_NAMES)
            fields = [f"name: {name}"] * self._chance(0.9) + [random.choice(_DESCRIPTIONS).format(self._canary())]
            self._put(
                f"{self._shelf()}/agents/{name}.md", "---\n{}\n---\n{}\n".format("\n".join(fields), self._canary())
            )

    def _plugin(self) -> None:
        if self._chance(0.1):
            self._args += ["--plugin-dir", "{root}/kit"]
            self._files["kit/.claude-plugin/plugin.json"] = '{"name": "kit"}'
            for path in ("skills/lint/SKILL.md", "commands/go.md", "commands/g/deep.md", "agents/review.md"):
                fields = self._random.choice(_DESCRIPTIONS).format(self._canary())
                self._files[f"kit/{path}"] = f"---\n{fields}\n---\n{self._canary()}\n"

    def _style(self) -> None:
        if self._chance(0.1):
            self._user_settings["outputStyle"] = "terse"
            for _ in range(2):
                header = self._random.choice(("", "---\nname: terse\n---\n", "---\nname: other\n---\n"))
                self._put(f"{self._shelf()}/output-styles/terse.md", f"{header}{self._canary()}\n")

    def _memory(self) -> None:
        if self._chance(0.2):
            count, width = self._random.choice(((3, 20), (199, 20), (201, 20), (124, 200), (126, 200), (1, 26_000)))
            lines = [f"- {self._canary()} ".ljust(width - self._random.randint(0, 2), "é") for _ in range(count)]
            self._user_settings["autoMemoryDirectory"] = "~/memory"
            self._files["home/memory/MEMORY.md"] = self._text("home/memory/MEMORY.md") + "\n".join(lines) + "\n"

    def _settings(self, cwd: str) -> None:
        random = self._random
        options: dict[str, Any] = {
            "claudeMdExcludes": random.sample(_EXCLUDES, 2),
            "permissions": {"deny": random.sample(_DENIALS, 2)},
            "pluginConfigs": {agents_md.PLUGIN: {"options": {"instructionFiles": random.choice(agents_md.CHOICES)}}},
            "enabledPlugins": {agents_md.PLUGIN: self._chance(0.3)},
            "skillOverrides": {name: random.choice(("off", "name-only", "on")) for name in _SKILL_NAMES[:4]},
            "skillListingBudgetFraction": random.choice((0.0023, 0.005, 0.02)),
            "skillListingMaxDescChars": random.choice((100, 1600)),
            "language": random.choice((self._canary(), self._canary(), 3)),
            "env": dict([random.choice(_VARIABLES)]),
            "autoMemoryEnabled": False,
            "attribution": {"commit": self._canary()},
        }
        for path in (
            f"{cwd}/.claude/settings.json",
            "repo/.claude/settings.local.json",
            "etc/claude-code/managed-settings.json",
        ):
            if self._chance(0.2):
                chosen = {key: options[key] for key in random.sample(sorted(options), 2)}
                self._files[path] = json.dumps(chosen) + ("," if self._chance(0.05) and "etc" not in path else "")
        chosen = {key: options[key] for key in random.sample(sorted(options), random.choice((0, 0, 1, 2)))}
        if self._chance(0.2):
            chosen["pluginConfigs"] = {agents_md.PLUGIN: {"options": {"instructionFiles": agents_md.BOTH}}}
        self._files[f"{self._config}/settings.json"] = json.dumps(self._user_settings | chosen)
        if self._chance(0.3):
            state = {
                "cachedGrowthBookFeatures": {agents_md.AGENTS_MD_FLAG: self._chance(0.6)},
                "projects": {"{root}/repo": {"hasClaudeMdExternalIncludesApproved": self._chance(0.8)}},
            }
            self._files["cfg/.claude.json" if self._config == "cfg" else "home/.claude.json"] = json.dumps(state)

    def _touch(self) -> dict[str, Any]:
        path = f"{{root}}/{self._random.choice(_SOURCES)}"
        if self._chance(0.8):
            return {"tool": "Read", "input": {"file_path": path}}
        program = self._random.choice(("cat", "head -n 2", "grep x", "grep absent", "wc -l", "sed -n 1p"))
        return {"tool": "Bash", "input": {"command": f'{program} "{path}"'}}
