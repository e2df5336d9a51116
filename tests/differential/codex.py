"""Random trees for Codex."""

import base64
import json
import posixpath
from random import Random
from typing import Any

import tomlkit
from msgspec.structs import replace

from differential.tree_builder import TreeBuilder
from heeded.loaded.selfcheck.cases import Case, Content

_DOC_NAMES = ("AGENTS.md",) * 6 + ("AGENTS.override.md", "CLAUDE.md", "CLAUDE.md", "TEAM.md", "agents.md", ".rules")
_MODELS = ("gpt-5.5", "gpt-6.2-sol", "gpt-5.6-luna", "local-model", "openai/gpt-6-sol")
_SKILL_NAMES = ("deploy", "review", "lint", "Release Notes", "zz", "émoji", "a", "x" * 64, "x" * 65, "1.50")
_EXTRA_HEADERS = (
    *("", "", "", "", "", "disable-model-invocation: true\n", "paths: **/*.ts\n", "argument-hint: [a] [b]\n"),
    *("metadata:\n  short-description: s\n", "metadata: text\n", "tags: [a, b\n", "x: 1\nx: 2\n", "# note\n"),
)
_POLICIES = (
    "allow_implicit_invocation: false",
    "allow_implicit_invocation: true",
    "products: [chatgpt]",
    "products: 3",
)


def random_case(random: Random) -> Case:
    return _Tree(random).grow()


class _Tree(TreeBuilder):
    def __init__(self, random: Random) -> None:
        super().__init__(random)
        self.skills: list[tuple[str, str]] = []
        self.home = "home/.codex"
        if self.chance(0.12):
            self.home = "home/elsewhere"
            self.env["CODEX_HOME"] = "{root}/home/elsewhere"
            self.files["home/elsewhere/.keep"] = ""

    def grow(self) -> Case:
        random, root = self.random, self.chain[0]
        places = [*self.chain, f"{root}/beside", posixpath.dirname(root) or "home"]
        for folder in (*places, *self.chain, self.home, "home/.codex"):
            if self.chance(0.6):
                self.put_or_link(f"{folder}/{random.choice(_DOC_NAMES)}", self.sized_text(), "CLAUDE.md")
        roots = [f"{folder}/{name}/skills" for folder in places for name in (".agents", ".agents", ".codex", ".claude")]
        roots += [f"{self.home}/skills", "home/.agents/skills", "etc/codex/skills"] * 2
        for _ in range(random.choice((0, 1, 3, 6, 12, 30))):
            self.add_skill(random.choice(roots))
        for _ in range(random.choice((0, 0, 1, 3))):
            self.subagent(random.choice((self.home, "etc/codex", *(f"{folder}/.codex" for folder in self.chain))))
        self.settings()
        self.arguments()
        if self.chance(0.1) and (folder := random.choice(self.chain)) not in self.git:
            self.files[random.choice((f"{folder}/.git", f"{folder}/.git/x"))] = "gitdir: /nowhere\n"
        if self.chance(0.08):
            self.files[f"{self.chain[-1]}/read.txt"] = f"{self.word()}\n"
            line = f"cat '{{root}}/{self.chain[-1]}/read.txt'"
            self.script.append({"tool": "exec_command", "input": {"cmd": line, "login": False}})
            self.args += ["-s", "danger-full-access"]
        # A canary in the prompt would count as sent.
        names = [name for name, _ in self.skills if not name.startswith("CANARY")]
        named = [f"${name}" for name in names if self.chance(0.5)] if self.chance(0.3) else []
        return replace(self.case(), prompt=f"Use {', '.join(named)}." if named else None)

    def sized_text(self) -> Content:
        random = self.random
        filler = random.choice(("Run the tests first.\n", "日本語の行です\n", "x", "a\r\n"))
        size = random.choice((40, 300, 11_000, 16_380, 32_740, 40_000)) + random.randint(-30, 30)
        repeats = size // len(filler.encode())
        odd = random.choice((b"\xef\xbb\xbf%b\r\n", b"caf\xe9 %b\n", b"\n\n  %b  \n\n")) % self.word().encode()
        options: tuple[Content, ...] = (
            f"{self.word()}\n",
            {"repeat": [[f"{self.word()}\n", 1], [filler, repeats], [f"\n{self.word()}\n", 1]]},
            f"---\nk: {self.word()}\n---\n<!-- {self.word()} -->\n@CLAUDE.md\n{self.word()}",
            {"base64": base64.b64encode(odd).decode()},
            random.choice(("", " \n\n", "Same text.\n")),
        )
        return random.choices(options, (6, 5, 1, 2, 2))[0]

    def add_skill(self, root: str) -> None:
        random = self.random
        name = random.choice((*_SKILL_NAMES, *(self.word() for _ in range(12))))
        between = random.choice(("",) * 8 + ("group/", ".old/", "1/2/3/4/5/", "1/2/3/4/5/6/"))
        folder = f"{root}/{between}s{self.number()}"
        length = random.choice((0, 0, 0, 30, 150, 200, 210))
        prose = f"{self.word()} {random.choice(('word ', 'mot é ')) * length}{self.word()}"
        description = random.choice((prose,) * 6 + (f"Use when: {prose}", f'"{prose}"', f">\n  {prose}\n  more", ""))
        header = (f"name: {name}\n" if self.chance(0.9) else "") + f"description: {description}\n"
        text = f"---\n{header}{random.choice(_EXTRA_HEADERS)}---\n{self.word()}\n"
        text = random.choice((text,) * 20 + (f"\n{text}", f"\ufeff{text}", text.replace("\n", "\r\n"), text[4:]))
        real = f"shared/skill{self.number()}" if self.chance(0.15) else folder
        if real != folder:
            self.files[folder] = {"symlink": f"{{root}}/{real}"}
        elif self.skills and self.chance(0.08) and not (target := random.choice(self.skills)[1]).startswith("etc/"):
            # The stand-in for /etc has two paths while the agent runs, so no link may lead into it.
            self.files[folder] = {"symlink": f"{{root}}/{target}"}
            return
        if self.chance(0.05):
            self.files[target := f"shared/file{self.number()}.md"] = text
            self.files[f"{real}/SKILL.md"] = {"symlink": f"{{root}}/{target}"}
        else:
            self.files[f"{real}/{'skill.md' if self.chance(0.04) else 'SKILL.md'}"] = text
        if self.chance(0.12):
            self.files[f"{real}/agents/openai.yaml"] = f"policy:\n  {random.choice(_POLICIES)}\n"
        if self.chance(0.03):
            self.files[f"{random.choice((real, self.chain[0]))}/.claude-plugin/plugin.json"] = '{"name": "kit"}'
        self.skills.append((name, real))

    def subagent(self, folder: str) -> None:
        name = self.random.choice(("reviewer", "tester", "explorer"))
        values = {"name": name, "description": self.word(), "developer_instructions": self.word()}
        values |= self.random.choice(({}, {}, {"model": "gpt-5.5"}, {"model_reasoning_effort": "high"}, {"typo": "x"}))
        if self.chance(0.15):
            del values[self.random.choice(list(values))]
        self.files[f"{folder}/agents/{self.random.choice(('', 'team/'))}a{self.number()}.toml"] = tomlkit.dumps(values)

    def settings(self) -> None:
        random = self.random
        user = self.layer(self.home)
        for folder in self.chain:
            if self.chance(0.6 if folder == self.chain[0] else 0.1):
                level = random.choice(("trusted",) * 4 + ("untrusted",))
                user.setdefault("projects", {})[f"{{root}}/{folder}"] = {"trust_level": level}
        if self.chance(0.15):
            user["plugins"] = {"kit@shop": {"enabled": self.chance(0.8)}}
            for version in random.sample(("1.9.0", "1.10.0", "local"), random.randint(1, 2)):
                folder = f"{self.home}/plugins/cache/shop/kit/{version}"
                self.files[f"{folder}/.codex-plugin/plugin.json"] = json.dumps({"name": "kit"})
                for _ in range(random.randint(1, 2)):
                    self.add_skill(f"{folder}/skills")
        if self.chance(0.1):
            user.setdefault("features", {})["memories"] = self.chance(0.8)
            self.files[f"{self.home}/memories/memory_summary.md"] = self.sized_text()
        self.files[f"{self.home}/config.toml"] = tomlkit.dumps(user)
        others = [(f"{folder}/.codex/config.toml", 0.35) for folder in self.chain]
        others += [(f"{self.home}/work.config.toml", 0.2), ("etc/codex/config.toml", 0.15)]
        for path, probability in (*others, ("etc/codex/managed_config.toml", 0.07)):
            if self.chance(probability):
                self.files[path] = (
                    "broken [" if self.chance(0.03) else tomlkit.dumps(self.layer(path.rpartition("/")[0]))
                )
        if self.chance(0.07):
            self.files["etc/codex/requirements.toml"] = f'additional_developer_instructions = "{self.word()}"\n'

    def layer(self, folder: str) -> dict[str, Any]:
        random = self.random
        options: dict[str, tuple[float, Any]] = {
            "project_doc_max_bytes": (0.25, random.choice((0, 1, 17, 100, 333, 20_000, 65_536, 65_536, "9"))),
            "project_doc_fallback_filenames": (
                0.35,
                random.sample(("CLAUDE.md", "TEAM.md", ".rules", "a/b.md", ""), 2),
            ),
            "project_root_markers": (0.1, random.choice(([], ["TEAM.md"], [".git", ".agents"], ["CLAUDE.md"]))),
            "developer_instructions": (0.25, f"{self.word()}\nsecond line"),
            "instructions": (0.05, self.word()),
            "model_instructions_file": (0.06, base := f"base{self.number()}.md"),
            "model": (0.1, random.choice(_MODELS)),
            "model_context_window": (0.08, random.choice((40_000, 100_000, 2_000_000))),
            "features": (0.45, {"omit_skill_descriptions": self.chance(0.15)}),
            "agents": (0.08, random.choice(({"enabled": False}, {"helper": {"description": self.word()}}))),
            "skills": (0.45, self.skill_settings()),
        }
        values = {key: value for key, (probability, value) in options.items() if self.chance(probability)}
        if "model_instructions_file" in values and self.chance(0.9):
            self.files[f"{folder}/{base}"] = f"{self.word()}\n"
        return values

    def skill_settings(self) -> dict[str, Any]:
        random = self.random
        rules = [
            random.choice(({"name": name}, {"path": f"{{root}}/{folder}/SKILL.md".replace("{root}/etc", "/etc")}))
            | {"enabled": self.chance(0.2)}
            for name, folder in (*self.skills, ("imagegen", "none"))
            if self.chance(0.2)
        ]
        options = {
            "max_context_tokens": (0.7, random.choice((random.randint(5, 150), random.randint(150, 1500), 50_000))),
            "include_instructions": (0.1, self.chance(0.3)),
            "bundled": (0.3, {"enabled": False}),
            "config": (0.6, rules),
        }
        return {key: value for key, (probability, value) in options.items() if self.chance(probability)}

    def arguments(self) -> None:
        random = self.random
        options = (
            (0.15, ["--profile", "work"]),
            (0.06, ["--trust"]),
            (0.04, ["--ignore-user-config"]),
            (0.1, ["-m", random.choice(_MODELS)]),
            (0.15, ["--disable", "omit_skill_descriptions"]),
            (0.06, ["-C", f"{{root}}/{random.choice(self.chain)}"]),
            (0.06, ["-c", f"project_doc_max_bytes={random.randint(0, 200)}"]),
            (0.06, ["-c", f"developer_instructions={self.word()}"]),
        )
        self.args += [part for probability, parts in options if self.chance(probability) for part in parts]
        self.files[f"{self.chain[-1]}/main.py"] = ""
