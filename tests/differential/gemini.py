"""Random trees for Gemini CLI."""

import hashlib
import json
import posixpath
from random import Random
from typing import Any

from differential.tree_builder import TreeBuilder
from heeded.agents.gemini.settings import TRUST_VARIABLE
from heeded.loaded.selfcheck.cases import Case

_NAMES = (*["GEMINI.md"] * 6, "AGENTS.md", "AGENTS.md", "CONTEXT.md", "gemini.md", "notes/AI.md")
_IMPORTS = (
    *["@{}\n"] * 6,
    *("See @{} now\n", "Read @{}.\n", "(@{})\n", "`@{}`\n", "```\n@{}\n```\n", "~~~\n@{}\n~~~\n", "<!-- @{} -->\n"),
    *("@{0} @{0}\n", "` @{}\n", "Ask @someone, or\t@{}\n", "@GEMINI.md\n@{}\n", "`` a ` @{} ``\n"),
)
_SUBAGENT_LINES = ("", "", "", "tools: [read_file]\n", "tools: Read, Grep\n", "color: red\n", "max_turns: 5\n")


def random_case(random: Random) -> Case:
    tree = TreeBuilder(random)
    home = "home"
    if tree.chance(0.1):
        home = "cfg"
        tree.env["GEMINI_CLI_HOME"] = "{root}/cfg"
    if tree.chance(0.08):
        tree.git.append(home)
    for folder in (*tree.places, *tree.chain, f"{home}/.gemini", "home/.gemini", "lib", "lib/sub"):
        if tree.chance(0.6):
            _context_file(tree, f"{folder}/{tree.pick(*_NAMES)}", tree.pick(0, 0, 1, 2, 7))
    if tree.chance(0.2):
        memory = f"{home}/.gemini/tmp/{tree.pick('repo', 'pkg', 'my-app')}/memory"
        _context_file(tree, f"{memory}/{tree.pick('MEMORY.md', 'MEMORY.md', 'GEMINI.md')}", 1)
    bases = [f"{home}/.gemini", f"{tree.cwd}/.gemini", *_extensions(tree, f"{home}/.gemini/extensions")]
    for _ in range(tree.pick(0, 1, 3, 8)):
        base = tree.pick(*bases, f"{home}/.agents", f"{tree.cwd}/.agents", f"{tree.chain[0]}/.agents", "home/.claude")
        tree.skill(f"{base}/skills", tree.pick("deploy", "Deploy", "a:b", "My Skill", "12", f"s{tree.number()}"))
    _subagents(tree, bases)
    for path in (f"{home}/.gemini", f"{tree.cwd}/.gemini", f"{tree.chain[0]}/.gemini", "etc/gemini-cli"):
        if tree.chance(0.15 if path.startswith("etc") else 0.5):
            name = tree.pick("settings", "system-defaults") if path.startswith("etc") else "settings"
            tree.put_json(f"{path}/{name}.json", _settings(tree))
    _start(tree, home)
    _steps(tree)
    return tree.case()


def _context_file(tree: TreeBuilder, path: str, depth: int) -> None:
    lines = ""
    for _ in range(depth and (1 if depth > 2 else tree.pick(1, 2, 3))):
        name = tree.pick("", "", "", "./", "./", "d/", "../", "_", "~/") + f"i{tree.number()}.md"
        name = f"i{tree.number()}.md" if depth > 2 else name
        target = posixpath.normpath(
            f"home/{name[2:]}" if name[0] == "~" else f"{posixpath.dirname(path) or '.'}/{name}"
        )
        lines += tree.pick(*_IMPORTS[: 6 if depth > 2 else None]).format(
            f"{{root}}/{target}" if tree.chance(0.08) else name
        )
        if not target.startswith("..") and tree.chance(0.93):
            _context_file(tree, target, depth - 1)
    tree.put_or_link(path, tree.text(lines), "AGENTS.md")


def _extensions(tree: TreeBuilder, store: str) -> list[str]:
    folders = []
    for name in tree.random.sample(("one", "two", "bad_name"), tree.pick(0, 0, 1, 2)):
        folder = f"{store}/{name}"
        if tree.chance(0.2):
            origin = {"type": "link", "source": f"{{root}}/dev/{name}"}
            tree.put(f"{folder}/.gemini-extension-install.json", json.dumps(origin))
            folder = f"dev/{name}"
        named = tree.pick({}, {}, {"contextFileName": "R.md"}, {"contextFileName": ["R.md", "GEMINI.md", "../x.md"]})
        tree.put(f"{folder}/gemini-extension.json", json.dumps({"name": name, "version": "1", **named}))
        for file in ("GEMINI.md", "R.md"):
            _context_file(tree, f"{folder}/{file}", tree.pick(0, 1))
        folders.append(folder)
    if folders and tree.chance(0.3):
        rules = tree.random.sample(("!{root}/*", "{root}/repo/*", f"!{{root}}/{tree.cwd}/", "!/other/*"), 2)
        tree.put(f"{store}/extension-enablement.json", json.dumps({"one": {"overrides": rules}}))
    if folders and tree.chance(0.15):
        tree.args += ["-e", tree.pick("none", "one", "TWO,one")]
    return folders


def _subagents(tree: TreeBuilder, bases: list[str]) -> None:
    approved = {}
    for _ in range(tree.pick(0, 0, 2, 4)):
        name = tree.pick("review", "review", "Review", "generalist", f"a{tree.number()}", f"a{tree.number()}")
        text = (
            f"---\nname: {name}\ndescription: {tree.word()} Helps.\n{tree.pick(*_SUBAGENT_LINES)}---\n{tree.word()}\n"
        )
        tree.put_or_link(f"{tree.pick(*bases)}/agents/{tree.pick('', '', '', '_', 'sub/')}f{tree.number()}.md", text)
        if tree.chance(0.6):
            approved[name] = hashlib.sha256(text.encode()).hexdigest()
    if approved:
        tree.put(f"{bases[0]}/acknowledgments/agents.json", json.dumps({f"{{root}}/{tree.cwd}": approved}))


def _settings(tree: TreeBuilder) -> dict[str, Any]:
    options: list[tuple[float, str, str, tuple[Any, ...]]] = [
        (
            0.6,
            "context",
            "fileName",
            ("AGENTS.md", ["CONTEXT.md", "AGENTS.md"], ["notes/AI.md"], [], "${NAME:-AGENTS.md}"),
        ),
        (0.15, "context", "importFormat", ("flat", "flat", "tree")),
        (0.12, "context", "memoryBoundaryMarkers", ([], [".top"], [".git", ".top"], ["../x"])),
        (0.12, "context", "includeDirectories", (["{root}/lib/sub"], ["{root}/lib"], ["."], [".."], ["~/lib"])),
        (0.2, "skills", "disabled", (["deploy"], ["my skill", "a-b"])),
        (0.04, "skills", "enabled", (False, True)),
        (0.04, "experimental", "enableAgents", (False, True)),
        (0.08, "agents", "overrides", ({"review": {"enabled": False}},)),
        (0.2, "ui", "theme", ("Default",)),
    ]
    values: dict[str, Any] = {}
    for probability, table, key, choices in options:
        if tree.chance(probability):
            values.setdefault(table, {})[key] = tree.pick(*choices)
    for folder in ("lib/sub", "home/lib", "cfg/lib"):
        tree.put(f"{folder}/x.txt", "x\n")
    if tree.chance(0.3):
        tree.put(f"{tree.pick(*tree.places)}/.top", "")
    return values


def _start(tree: TreeBuilder, home: str) -> None:
    if tree.chance(0.2):
        tree.env[TRUST_VARIABLE] = tree.pick("", "", "", "false")
        levels = ("TRUST_FOLDER", "TRUST_FOLDER", "TRUST_PARENT", "DO_NOT_TRUST")
        rules = {f"{{root}}/{tree.pick(*tree.chain)}": tree.pick(*levels) for _ in range(2)}
        tree.put(f"{home}/.gemini/trustedFolders.json", json.dumps(rules))
        tree.args += ["--skip-trust"] * tree.chance(0.4)
    if tree.chance(0.1):
        tree.put("lib/sub/x.txt", "x\n")
        tree.args += ["--include-directories", tree.pick("{root}/lib/sub", "{root}/lib,{root}/home")]
    if tree.chance(0.12):
        listings = tree.pick("", "${AgentSkills}\n", "${SubAgents}\n${AgentSkills}\n")
        tree.put(f"{tree.cwd}/.gemini/system.md", f"{tree.word()}\n{listings}")
        if tree.chance(0.5):
            tree.env["GEMINI_SYSTEM_MD"] = tree.pick("1", "TRUE", "0", ".gemini/system.md")
        else:
            place = tree.pick(tree.chain[0], f"{tree.cwd}/.gemini", f"{home}/.gemini")
            tree.put(f"{place}/.env", "export GEMINI_SYSTEM_MD='1'\nNAME=CONTEXT.md # ours\n")


def _steps(tree: TreeBuilder) -> None:
    for _ in range(tree.pick(0, 0, 1, 3)):
        folder = tree.pick(*tree.places, tree.chain[-1], f"{tree.cwd}/below", "lib/sub")
        tree.put(f"{folder}/code.py", "x = 1\n")
        if tree.chance(0.75):
            tree.script.append({"tool": "read_file", "input": {"file_path": f"{{root}}/{folder}/code.py"}})
        else:
            tree.script.append({"tool": "list_directory", "input": {"dir_path": f"{{root}}/{folder}"}})
    if tree.chance(0.15):
        tree.put(f"{tree.pick(tree.cwd, tree.chain[0])}/{tree.pick('.gitignore', '.geminiignore')}", "below/\n*.md\n")
