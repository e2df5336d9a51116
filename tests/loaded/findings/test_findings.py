"""Each check fires on its fault, and stays quiet on what only looks like it."""

import json
import re

import pytest
from support import CHECKOUT

from heeded.model.findings import CHECKS

SKILL = "---\nname: deploy\ndescription: Use when deploying.\n---\nDeploy.\n"
RULES = "".join(f"- Rule number {number}.\n" for number in range(10))
LONGER_RULES = RULES.replace("Rule", "Always keep rule")
BOTH = {"pluginConfigs": {"agents-md@builtin": {"options": {"instructionFiles": "claude-md-and-agents-md"}}}}


def filler(size):
    return {"repeat": [["Keep functions small.\n", size // 22]]}


FAULTS = [
    ("over-limit", "CLAUDE.md", "claude", {"CLAUDE.md": "@a " * 10_001}),
    ("shadowed", "AGENTS.md", "claude", {"AGENTS.md": RULES, "CLAUDE.md": "Be kind.\n"}),
    ("shadowed", "AGENTS.md", "codex", {"AGENTS.md": RULES, "AGENTS.override.md": ""}),
    ("shadowed", "a/AGENTS.md", "codex", {"a/AGENTS.md": RULES, "a/AGENTS.override.md": "Other.\n"}),
    ("cut", "AGENTS.md", "codex", {"AGENTS.md": filler(40_000)}),
    ("cut", "a/AGENTS.md", "codex", {"AGENTS.md": filler(20_000), "a/AGENTS.md": filler(20_000)}),
    ("does-not-start", "~/.codex/config.toml", "codex", {"AGENTS.md": RULES, "home/.codex/config.toml": "a = ["}),
    ("wrong-name", "claude.md", "claude", {"claude.md": RULES}),
    ("wrong-name", "AGENT.md", "codex", {"AGENT.md": RULES, ".codex/config.toml": ""}),
    ("wrong-name", ".codex/AGENTS.md", "codex", {".codex/AGENTS.md": RULES}),
    ("wrong-name", ".claude/skills/deploy.md", "claude", {".claude/skills/deploy.md": SKILL}),
    ("wrong-name", ".claude/rules/a.txt", "claude", {".claude/rules/a.txt": RULES}),
    ("wrong-name", ".cursor/rules/a.md", "cursor", {".cursor/rules/a.md": RULES}),
    ("unreadable", "CLAUDE.md", "claude", {"CLAUDE.md": {"symlink": "gone.md"}}),
    ("unreadable", "AGENTS.md", "codex", {"AGENTS.md": {"base64": "//5IAGkACgA="}}),
    ("import-unresolved", "CLAUDE.md", "claude", {"CLAUDE.md": "@docs/gone.md\n"}),
    ("import-lost", "CLAUDE.md", "claude", {"CLAUDE.md": "@~/mine.md\n", "home/mine.md": RULES}),
    ("front-matter", ".agents/skills/deploy/SKILL.md", "codex", {".agents/skills/deploy/SKILL.md": "\ufeff" + SKILL}),
    ("broken-settings", ".claude/settings.json", "claude", {".claude/settings.json": "{", "CLAUDE.md": RULES}),
    (
        "subfolder-loss",
        "AGENTS.md",
        "claude",
        {"CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": RULES, "a/package.json": "{}"},
    ),
    ("no-instructions", "CLAUDE.md", "gemini", {"CLAUDE.md": RULES, ".gemini/settings.json": "{}"}),
    ("rule-scope", ".claude/rules/a.md", "claude", {".claude/rules/a.md": "---\npaths: lib/**\n---\nA.\n", "a.py": ""}),
    ("rule-scope", ".cursor/rules/a.mdc", "cursor", {".cursor/rules/a.mdc": "---\nglobs: *.ts\n---\nA.\n", "a.py": ""}),
    ("ignored-key", ".claude/rules/a.md", "claude", {".claude/rules/a.md": "---\nglobs: src/**\n---\nA.\n"}),
    ("ignored-setting", ".claude/settings.json", "claude", {".claude/settings.json": json.dumps(BOTH)}),
    (
        "skill-unseen",
        ".agents/skills/deploy/SKILL.md",
        "claude",
        {"CLAUDE.md": "A.", ".agents/skills/deploy/SKILL.md": SKILL},
    ),
    (
        "skill-listing",
        ".claude/skills/deploy/SKILL.md",
        "claude",
        {".claude/skills/deploy/SKILL.md": SKILL.replace("Use when", "Use it when " * 400)},
    ),
    ("manual-rule", ".cursor/rules/a.mdc", "cursor", {".cursor/rules/a.mdc": "---\nalwaysApply: false\n---\nA.\n"}),
    ("duplicate", ".claude/rules/a.md", "claude", {"CLAUDE.md": LONGER_RULES, ".claude/rules/a.md": LONGER_RULES}),
    ("conflict", "CLAUDE.md", "claude", {"CLAUDE.md": "- Use pnpm, not npm.\n- Use npm, not pnpm.\n"}),
    ("skill-name", ".claude/skills/ship/SKILL.md", "claude", {".claude/skills/ship/SKILL.md": SKILL}),
    (
        "front-matter-fragile",
        ".claude/skills/deploy/SKILL.md",
        "claude",
        {".claude/skills/deploy/SKILL.md": SKILL.replace("when", "when:")},
    ),
    ("remote-flag", "AGENTS.md", "claude", {"AGENTS.md": RULES}),
    (
        "turned-off",
        "AGENTS.md",
        "claude",
        {"AGENTS.md": RULES, "home/.claude.json": '{"cachedGrowthBookFeatures": {"tengu_agents_md_mod": false}}'},
    ),
    (
        "machine-dependent",
        "CLAUDE.md",
        "codex",
        {"CLAUDE.md": RULES, "home/.codex/config.toml": 'project_doc_fallback_filenames = ["CLAUDE.md"]'},
    ),
    ("personal-file", "CLAUDE.md", "claude", {"CLAUDE.md": "@mine.md\n", "mine.md": RULES, ".gitignore": "mine.md\n"}),
    ("budget-near", "AGENTS.md", "codex", {"AGENTS.md": filler(32_000)}),
    ("stale-reference", "AGENTS.md", "codex", {"AGENTS.md": "Run `./bin/ship.sh`.\n", "bin/test.sh": ""}),
    ("dead-pointer", "AGENTS.md", "codex", {"AGENTS.md": "Read docs/PLAYBOOK.md first.\n"}),
    ("dead-pointer", "AGENTS.md", "codex", {"AGENTS.md": "Releases are in [the guide](guide.md).\n"}),
    ("dead-pointer", "AGENTS.md", "codex", {"AGENTS.md": "Style: `docs/style.md`\n", "docs/other.md": ""}),
    ("dead-pointer", "AGENTS.md", "codex", {"AGENTS.md": "Before you add a model, read MODELS.md.\n"}),
    ("pointer-only", "docs/a.md", "codex", {"AGENTS.md": "Read docs/a.md first.\n", "docs/a.md": RULES}),
    (
        "standards-conflict",
        "~/.claude/skills/deploy/SKILL.md",
        "claude",
        {
            "CLAUDE.md": "Test coverage must be at least 90%.\n",
            "home/.claude/skills/deploy/SKILL.md": SKILL + "\nKeep test coverage at 80% or higher.\n",
        },
    ),
]

NO_FAULTS = {
    "a link": {"AGENTS.md": RULES, "CLAUDE.md": {"symlink": "AGENTS.md"}},
    "a copy": {"AGENTS.md": RULES, "CLAUDE.md": RULES.replace("\n", "\r\n")},
    "an import": {"AGENTS.md": RULES, "CLAUDE.md": "@AGENTS.md\nAlso plan first.\n"},
    "a stub for other agents": {"CLAUDE.md": RULES, "AGENTS.md": "Read CLAUDE.md.\n"},
    "pages about agents": {"CLAUDE.md": RULES, "docs/agents.md": "# Agents\n", "docs/models/claude.md": "# Model\n"},
    "samples": {"CLAUDE.md": RULES, "examples/a/AGENTS.md": "Read gone/a.md\n", "skills/a/SKILL.md": "No header."},
    "a read-me among skills": {
        "CLAUDE.md": RULES,
        ".claude/skills/README.md": "Ours.\n",
        ".claude/agents/README.md": "x",
    },
    "another repository": {"CLAUDE.md": "See `docs/conventions.md` in that repo.\n", "docs/a.txt": ""},
    "a list from elsewhere": {
        "CLAUDE.md": "These are not available locally:\n- `docs/b.md`\n\nRead `docs/c.md` first.\n",
        "docs/a.txt": "",
    },
    "if it exists": {"CLAUDE.md": "Check if `task.md` exists in the root.\n"},
    "a way of naming": {"CLAUDE.md": "Use kebab-case: `front-end.md`\n"},
    "if present": {"CLAUDE.md": "Read docs/notes.md, if present.\n", "docs/a.txt": ""},
    "told to write": {"CLAUDE.md": "Create `docs/out.md`.\n\nThen read docs/out.md.\n", "docs/a.txt": ""},
    "an example": {"CLAUDE.md": "Name it well, e.g. `docs/billing.md`.\n", "docs/a.txt": ""},
    "a shortened path": {"CLAUDE.md": "Style is in `docs/order.md`.\n", "docs/a.txt": "", "x/docs/order.md": "A."},
    "a command": {"CLAUDE.md": "Use `gh --body-file docs/b.md`.\n```\ncat docs/c.md\n```\n", "docs/a.txt": ""},
    "an ignored file": {"CLAUDE.md": "Read notes/todo.md.\n", ".gitignore": "notes/\n"},
    "an address": {"CLAUDE.md": "Ask @maintainers, and use @types/node.\n"},
}


@pytest.mark.parametrize(("check", "path", "agent", "files"), FAULTS, ids=[f"{row[0]}-{row[1]}" for row in FAULTS])
def test_a_fault_is_found(tree, check, path, agent, files):
    found = tree.write(files).findings(check, agent)
    assert [(finding.path, finding.agents) for finding in found] == [(path, (agent,))]
    assert found[0].fix
    assert not re.search(r"\{(agent|path|by|via)\}", found[0].message + found[0].fix)


@pytest.mark.parametrize("files", NO_FAULTS.values(), ids=NO_FAULTS)
def test_no_false_alarm(tree, files):
    assert [finding for finding in tree.write(files).scan().findings if finding.severity != "info"] == []


def test_every_check_is_tested_and_documented():
    tested_elsewhere = {"diverged", "lock", "requirement", "size-cap", "broken-rule", "broken-guard", "outdated-rule"}
    tested_elsewhere |= {"growth", "left-out"}
    assert {row[0] for row in FAULTS} | tested_elsewhere == set(CHECKS)
    page = (CHECKOUT / "docs" / "findings.md").read_text()
    assert dict(re.findall(r"^\| `([a-z-]+)` \| (error|warning|info) \|", page, re.MULTILINE)) == CHECKS


def test_a_cut_names_its_line_and_the_headings_lost(tree):
    tree.write({"AGENTS.md": "# Style\n" + "x" * 32_000 + "\n## Tests\n" + "y" * 2000 + "\n## Releases\nTag it.\n"})
    (finding,) = tree.findings("cut")
    assert finding.line == 4
    assert 'the rest of "Tests" and "Releases"' in finding.message


def test_copies_that_drifted_are_one_finding(tree):
    tree.write({"AGENTS.md": RULES.replace("number 3", "three"), "CLAUDE.md": RULES})
    (finding,) = [finding for finding in tree.scan().findings if finding.severity != "info"]
    assert (finding.check, finding.line, finding.agents) == ("diverged", 4, ("claude", "codex"))


@pytest.mark.parametrize(
    "skill",
    [
        "Keep test coverage at 90% or higher.",
        "Keep cache hits at 80% or higher.",
        "Keep test coverage at 80% or higher. A stricter project wins.",
    ],
)
def test_standards_that_do_not_conflict(tree, skill):
    tree.write(
        {"CLAUDE.md": "Test coverage must be at least 90%.\n", ".claude/skills/deploy/SKILL.md": f"{SKILL}\n{skill}\n"}
    )
    assert tree.findings("standards-conflict") == []


def test_agents_md_alone_is_a_sign_of_one_agent(tree):
    assert tree.write({"AGENTS.md": RULES}).scan().in_use == ("codex",)


def test_an_agent_with_no_sign_of_use_raises_no_error(tree):
    tree.write({"GEMINI.md": RULES})
    assert {finding.severity for finding in tree.scan().findings} == {"info"}
    tree.write({"heeded.toml": 'agents = ["gemini", "codex"]'})
    assert [(one.check, one.severity) for one in tree.scan().findings if "codex" in one.agents] == [
        ("no-instructions", "warning")
    ]


@pytest.mark.parametrize(
    ("config", "left"),
    [
        ('ignore = ["cut"]', 0),
        ('[[ignore]]\ncheck = "cut"\npath = "AGENTS.md"\nagent = "codex"\nwhy = "known"', 0),
        ('[[ignore]]\ncheck = "cut"\npath = "docs/**"', 1),
        ('[[ignore]]\nagent = "claude"', 1),
    ],
)
def test_findings_can_be_silenced(tree, config, left):
    report = tree.write({"AGENTS.md": filler(40_000), "heeded.toml": config}).scan("codex")
    assert (len(report.findings), report.silenced) == (left, 1 - left)


def test_pointers_form_a_graph(tree):
    tree.write({"AGENTS.md": "\nSee [a](docs/a.md).\n", "docs/a.md": "Then b.md.\n", "docs/b.md": "End.\n"})
    assert [(one.source, one.line, one.target, one.hops) for one in tree.scan().pointers] == [
        ("AGENTS.md", 2, "docs/a.md", 1),
        ("docs/a.md", 1, "docs/b.md", 2),
    ]


def test_a_large_utf16_file_gets_one_cause(tree):
    (tree.repo / "AGENTS.md").write_text("A rule to keep.\n" * 1500, encoding="utf-16")
    said = " ".join(finding.message for finding in tree.scan("codex").findings)
    assert ("UTF-8" in said, "stops reading" in said, "32,768" in said) == (True, False, False)
