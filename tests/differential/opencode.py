"""Random trees for OpenCode."""

import json
import posixpath
from random import Random
from typing import Any

from differential.tree_builder import TreeBuilder
from heeded.agents.opencode.config import NO_PROJECT
from heeded.loaded.selfcheck.cases import Case

_NAMES = (*["AGENTS.md"] * 3, *["CLAUDE.md"] * 3, "CONTEXT.md", "CONTEXT.md", "agents.md", "RULES.md", "RULES.md")
_DOCUMENTS = ("docs/a.md", "docs/b.md", "docs/.c.md", "docs/sub/d.md", "docs/e.txt", "rules/x/y/RULES.md")
_ENTRIES = (
    *("RULES.md", "CLAUDE.md", "./docs/a.md", "docs/*.md", "docs/**/*.md", "docs", "docs/{a,b}.md", "docs/[ab].*"),
    *("../RULES.md", "*/RULES.md", "rules/**", "~/docs/*.md", "~/docs/**/*.md", "{root}/shared/docs/*", "{env:LIST}"),
    "linked/**/*.md",
)
_SWITCHES = (
    *(f"OPENCODE_DISABLE_{name}" for name in ("CLAUDE_CODE", "CLAUDE_CODE_PROMPT", "CLAUDE_CODE_SKILLS")),
    *("OPENCODE_DISABLE_EXTERNAL_SKILLS", NO_PROJECT),
)
_AGENT_LINES = (
    *["mode: subagent\n"] * 8,
    *["", "mode: primary\n", "disable: true\n", "hidden: true\n", "name: renamed\n", "tools:\n  bash: false\n"] * 3,
    *("permission:\n  skill: deny\n", "tools: Read, Grep\n", "color: red\n", "tags: [a\n", "when: a: b\n"),
)


def random_case(random: Random) -> Case:
    tree = TreeBuilder(random)
    own = ["home/.config/opencode", "home/.opencode", *(f"{folder}/.opencode" for folder in tree.chain)]
    for variable, value, folder in (("XDG_CONFIG_HOME", "xdg", "xdg/opencode"), ("OPENCODE_CONFIG_DIR", "cfg", "cfg")):
        if tree.chance(0.12):
            tree.env[variable] = f"{{root}}/{value}"
            own.insert(0, folder)
    tree.env |= {switch: tree.pick("1", "true", "0") for switch in _SWITCHES if tree.chance(0.07)}
    tree.env["LIST"] = "docs/b.md"
    for folder in (*tree.places, *tree.places, own[0], own[1], "home/.claude"):
        if tree.chance(0.5):
            tree.put_or_link(f"{folder}/{tree.pick(*_NAMES)}", tree.text(tree.pick("", "", "@docs/a.md\n")), "RULES.md")
    for base in random.sample([*tree.chain, "home", "shared", own[0]], 2):
        for name in random.sample(_DOCUMENTS, 4):
            tree.put_or_link(f"{base}/{name}", tree.text())
    if tree.chance(0.2):
        tree.put(f"{tree.chain[0]}/{tree.pick('linked', 'linked/in', 'rules/in')}", {"symlink": "{root}/shared/docs"})
    _listings(tree, own)
    for folder in (*own[:3], *tree.chain, "etc/opencode"):
        for name in ("opencode.json", "opencode.jsonc"):
            if tree.chance(0.16):
                tree.put_json(f"{folder}/{name}", _settings(tree))
    if tree.chance(0.1):
        tree.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(_settings(tree))
    if tree.chance(0.15):
        tree.args += ["--agent", tree.pick("plan", "review", "missing")]
    for _ in range(tree.pick(0, 0, 1, 3)):
        folder = tree.pick(tree.chain[-1], f"{tree.cwd}/below", f"{tree.cwd}/below/deep", tree.cwd)
        tree.put(f"{folder}/code.py", "x = 1\n")
        way = posixpath.relpath(f"{folder}/{tree.pick(*['code.py'] * 6, 'gone.py', '.')}", tree.cwd)
        tree.script.append({"tool": "read", "input": {"filePath": tree.pick(way, f"{{root}}/{tree.cwd}/{way}")}})
    return tree.case()


def _listings(tree: TreeBuilder, own: list[str]) -> None:
    """Two different skills never share a name, nor two agents of one folder: which would win is chance."""
    taken: set[tuple[str, str]] = set()
    borrowed = [f"{base}/{name}" for base in ("home", *tree.places) for name in (".claude", ".agents")]
    for _ in range(tree.pick(0, 1, 3, 8)):
        folder = tree.pick(tree.pick(*own), tree.pick(*borrowed), tree.pick(*borrowed), f"{tree.cwd}/tools")
        name = tree.pick("deploy-", "My Skill ", "a:", "", "s") + str(tree.number())
        tree.skill(f"{folder}/{tree.pick('skills', 'skills', 'skills', 'skill')}", name)
    for path, content in list(tree.files.items()):
        if path.endswith("/SKILL.md") and tree.chance(0.1):
            tree.put(f"{tree.pick(*borrowed)}/skills/copy{tree.number()}/SKILL.md", content)
    for folder in tree.random.choices(own, k=tree.pick(0, 0, 1, 3)):
        name = tree.pick("review", "review", "general", "build", "team/lead", f"a{tree.number()}")
        description = f"description: {tree.word()} Helps.\n" * tree.chance(0.85)
        text = f"---\n{description}{tree.pick(*_AGENT_LINES)}---\n{tree.word()}\n"
        if (key := (folder, "renamed" if "name: renamed" in text else name)) not in taken:
            taken.add(key)
            tree.put(f"{folder}/{tree.pick('agents', 'agents', 'agent', 'modes')}/{name}.md", text)


def _settings(tree: TreeBuilder) -> dict[str, Any]:
    # Outside a repository a leading ** searches the whole disk, on which no two runs agree.
    entries = (*_ENTRIES, "**/RULES.md") if tree.git else tuple(each for each in _ENTRIES if each[0] != "*")
    skill_rules = ({"deploy*": "deny"}, {"*": "deny", "s*": "allow"}, "deny", {"My Skill ??": "deny"})
    options: dict[str, tuple[float, Any]] = {
        "instructions": (0.8, tree.random.sample(entries, tree.pick(0, 1, 2, 4))),
        "skills": (0.25, tree.pick({"paths": ["tools"]}, {"paths": ["~/.claude", "gone"]}, ["tools/skills"])),
        "permission": (0.25, tree.pick({"skill": tree.pick(*skill_rules)}, {"task": {"rev*": "deny"}})),
        "tools": (0.05, {tree.pick("skill", "task"): False}),
        "agent": (0.15, {tree.pick("review", "build", "extra"): {tree.pick("description", "prompt"): tree.word()}}),
        "default_agent": (0.02, tree.pick("plan", "review")),
        "theme": (0.1, "dark"),
    }
    return {key: value for key, (probability, value) in options.items() if tree.chance(probability)}
