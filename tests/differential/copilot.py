"""Random trees for Copilot CLI."""

import base64
import json
import posixpath
from random import Random

from differential.tree_builder import TreeBuilder
from heeded.loaded.selfcheck.cases import Case, Content

_NAMES = (
    *("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md") * 3,
    *("GEMINI.md", ".claude/CLAUDE.md", "agents.md", "Claude.MD", "CLAUDE.local.md", ".github/Copilot-Instructions.md"),
)
_RULES = (
    *(".github/instructions/{}.instructions.md", ".claude/rules/{}.md") * 3,
    *(".github/instructions/sub/{}.instructions.md", ".github/instructions/{}.md", ".claude/rules/.{}.md"),
    ".github/instructions/{}.Instructions.MD",
)
_GLOBS = ("**", "*", "**/*", "**/*.py", "*.py", "**/*.{ts,py}", "pkg/**", "./api/*", "**/docs/**", "!*.py", "main.?s")
_SCOPES = (
    *('applyTo: "{0}"', "applyTo: {0}", 'applyTo: "{0},{1}"', "applyTo: '{0}, {1}'", 'applyTo: ["{0}", "{1}"]'),
    *('paths:\n  - "{0}"\n  - "{1}"', "paths:\n  - {0}", 'globs: "{0}"', 'applyTo: ""\npaths: "{0}"', "title: none"),
)
_IMPORTS = ("@{}", "@{}", "See @{}.", "(@./{})", "`@{}`", "```\n@{}\n```", "me@{}", "- **x** @{}, then", "<!-- @{} -->")
_SKILL_KEYS = (
    *("",) * 10,
    *("disable-model-invocation: true\n", "user-invocable: false\n", "allowed-tools: [a, b]\n", "argument-hint: [n]\n"),
    *("metadata:\n  a: b\n", "tags: [a, b\n", "infer: false\n", "tools: Read, Grep\n"),
)


def random_case(random: Random) -> Case:
    return _Tree(random).grow()


def _with_stray_byte(text: str) -> Content:
    return {"base64": base64.b64encode(text.encode() + b" caf\xe9\n").decode()}


class _Tree(TreeBuilder):
    def __init__(self, random: Random) -> None:
        super().__init__(random)
        self.inside = [*self.chain, f"{self.chain[0]}/beside", f"{self.cwd}/pkg", f"{self.cwd}/pkg/api"]
        self.home = "home/elsewhere" if random.random() < 0.12 else "home/.copilot"

    def grow(self) -> Case:
        pick, root = self.random.choice, self.chain[0]
        places = [*self.inside, *self.chain, posixpath.dirname(root) or "home"]
        for _ in range(self.random.randint(1, 10)):
            self.instructions(f"{pick(places)}/{pick(_NAMES)}")
        for home in self.random.sample((self.home, "home/.copilot", "extra"), self.random.randint(0, 3)):
            self.instructions(f"{home}/{pick(('copilot-instructions.md',) * 3 + ('AGENTS.md',))}")
            self.rule(f"{home}/{pick(('instructions', 'instructions', '.github/instructions'))}/{{}}.instructions.md")
        for _ in range(pick((0, 2, 5, 9))):
            self.rule(f"{pick(places)}/{pick(_RULES)}")
        self.listings(places)
        self.options()
        viewed = [f"{pick(self.inside)}/{pick(('main.py', 'main.ts', 'src/x.md'))}" for _ in range(pick((0, 1, 2, 3)))]
        self.files |= dict.fromkeys(viewed, "code\n")
        self.script += [{"tool": "view", "input": {"path": f"{{root}}/{path}"}} for path in viewed]
        return self.case()

    def instructions(self, path: str, hops: int = 0) -> None:
        pick = self.random.choice
        folder = posixpath.dirname(path)
        if self.chance(0.12) and not hops:
            others = [name for name, content in self.files.items() if isinstance(content, str) and name != path]
            self.files[outside := f"shared/{self.number()}.md"] = f"{self.word()}\n"
            self.files.setdefault(path, {"symlink": f"{{root}}/{pick((outside, 'gone.md', *others[-4:]))}"})
            return
        lines = [pick((self.word(), f'{self.word()} <b> & "q"', f"---\nk: {self.word()}\n---"))]
        for _ in range(pick((0, 0, 1, 3)) if not hops else int(self.chance(0.75) and hops < 11)):
            target = pick(
                (f"i{self.number()}.md", f"d/i{self.number()}.txt", f"../i{self.number()}.md", "AGENTS.md", "none.md")
            )
            imported = posixpath.normpath(posixpath.join(folder, target))
            if imported.startswith(".."):
                continue
            lines += [pick(_IMPORTS if hops < 2 else _IMPORTS[:1]).format(target), self.word()]
            if target not in ("AGENTS.md", "none.md"):
                self.instructions(imported, hops + 1)
        text = "\n".join(lines) + pick(("\n", "\n", "", "\n\n"))
        variants = (
            text.replace("\n", "\r\n"),
            f"\ufeff{text}",
            _with_stray_byte(text),
            "",
            "Same text.\n",
            "Same text.\n",
        )
        self.files.setdefault(path, pick(variants) if self.chance(0.25) else text)

    def rule(self, pattern: str) -> None:
        pick = self.random.choice
        keys = [pick(_SCOPES).format(pick(_GLOBS), pick(_GLOBS))]
        keys += [f"description: {self.word()}{pick(('', ' a | b', ': more'))}"] if self.chance(0.5) else []
        keys += [f"excludeAgent: {pick(('coding-agent', '[code-review]'))}"] if self.chance(0.12) else []
        self.random.shuffle(keys)
        text = ("---\n{}\n---\n".format("\n".join(keys)) if self.chance(0.8) else "") + f"{self.word()}\n"
        path = pattern.format(f"{pick('aZm')}{self.number()}")
        if self.chance(0.1):
            self.files[target := f"{pick(('shared', self.chain[0]))}/rule{self.number()}.md"] = text
            self.files[path] = {"symlink": f"{{root}}/{target}"}
        else:
            self.files[path] = pick(
                (text,) * 12 + (text.replace("\n", "\r\n"), f"\ufeff{text}", _with_stray_byte(text))
            )

    def header(self, name: str) -> Content:
        pick = self.random.choice
        prose = self.word() + pick((" word", " <é>")) * pick((0, 0, 0, 60, 190, 201, 260))
        description = pick((prose,) * 8 + (f"Use when: {prose}", f"|\n  {prose}\n  more", f'"{prose}"'))
        keys = (f"name: {name}\n" if self.chance(0.8) else "") + (f"description: {description}\n" * self.chance(0.9))
        text = f"---\n{keys}{pick(_SKILL_KEYS)}---\n# Title\n\n{self.word()}\n"
        odd = (f"\n{text}", f"\ufeff{text}", text.replace("\n", "\r\n"), f"{self.word()}\n", _with_stray_byte(text))
        return pick((text,) * 18 + odd)

    def listings(self, places: list[str]) -> None:
        pick = self.random.choice
        holders = [f"{folder}/{name}" for folder in places for name in (".github", ".agents", ".claude")]
        holders += [self.home, "home/.agents", "home/.claude", "added/.github", "custom", "plugin"] * 2
        for _ in range(pick((0, 2, 5, 12, 40))):
            name = pick(
                ("deploy", "review", "My Skill", "bad/name", *(f"{letter}{self.number()}" for letter in "aBmz"))
            )
            part, holder = pick(("skills", "skills", "skills", "commands", "agents")), pick(holders)
            stem = pick((f"f{self.number()}", f"f{self.number()}", "twin"))
            if part != "skills":
                suffix = pick((".md", ".md", ".agent.md"))
                self.files[f"{holder}/{part}/{pick(('', '', '', 'sub/'))}{stem}{suffix}"] = self.header(name)
                continue
            folder = f"{holder}/skills/{pick(('',) * 6 + ('group/', '.old/', 'twin/'))}{stem}"
            if self.chance(0.12) and stem != "twin":
                link, folder = folder, f"shared/skill{self.number()}"
                self.files[link] = {"symlink": f"{{root}}/{folder}"}
            self.files[f"{folder}/{pick(('SKILL.md',) * 15 + ('skill.md',))}"] = self.header(name)

    def options(self) -> None:
        pick = self.random.choice
        if self.home != "home/.copilot":
            self.env["COPILOT_HOME"] = f"{{root}}/{self.home}"
        variables = (
            (
                40,
                "COPILOT_CUSTOM_INSTRUCTIONS_DIRS",
                pick(("{root}/extra", f"{{root}}/extra,{{root}}/{self.inside[-1]}")),
            ),
            (20, "COPILOT_SKILLS_DIRS", "{root}/custom/skills"),
            (30, "SKILL_CHAR_BUDGET", str(self.random.randint(100, 4000))),
            (15, "COPILOT_MODEL", pick(("claude-sonnet-4.5", "gpt-5.4", "local-model"))),
        )
        self.env |= {name: value for percent, name, value in variables if self.chance(percent / 100)}
        self.files |= {"added/.keep": "", "plugin/plugin.json": '{"name": "kit"}'}
        options = ((5, "--no-custom-instructions"), (20, "--add-dir={root}/added"), (15, "--plugin-dir={root}/plugin"))
        self.args += [option for percent, option in options if self.chance(percent / 100)]
        settings = (
            (20, "disabledSkills", pick((["deploy"], ["review", "github-pr-media"], "deploy"))),
            (20, "skillDirectories", ["{root}/custom/skills"]),
            (60, "enabledPlugins", {"kit@shop": self.chance(0.8)}),
        )
        values = {key: value for percent, key, value in settings if self.chance(percent / 100)}
        self.files[f"{self.home}/settings.json"] = pick(("", "", "// mine\n")) + json.dumps(values)
        if self.chance(0.25) and "--plugin-dir={root}/plugin" not in self.args:
            entry = {"name": "kit", "marketplace": pick(("shop", "")), "enabled": True, "cache_path": "{root}/plugin"}
            installed = [entry | {"version": "1.0.0", "installed_at": "2026-01-01T00:00:00Z"}]
            self.files[f"{self.home}/config.json"] = json.dumps({"installedPlugins": installed})
