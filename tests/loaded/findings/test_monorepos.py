"""The short cuts that make a large repository quick change no result."""

import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heeded.agents import agent_names
from heeded.loaded.findings.collect import settle
from heeded.loaded.findings.subfolders import FolderGroup, check_groups, folder_groups
from heeded.loaded.survey import survey
from heeded.system.inventory import Inventory
from heeded.text.globs import expand_braces, gitignore_matcher, shell_matcher


def text(subject, size=200):
    return f"# {subject}\n" + "Keep it tidy.\n" * (size // 14)


def skill(name, description="Does one job.", more=""):
    return f"---\nname: {name}\ndescription: {description}\n{more}---\nSteps.\n"


def usual(name):
    return [
        {"AGENTS.md": text(name)},
        {"AGENTS.md": text(name), "CLAUDE.md": "@AGENTS.md\n"},
        {"CLAUDE.md": text(name), "GEMINI.md": text(name)},
        {"AGENTS.md": text(name), f".agents/skills/{name}/SKILL.md": skill(name)},
        {"AGENTS.md": text(name), f".claude/skills/{name}/SKILL.md": skill(name)},
    ]


def oddities(name):
    own = f"skills/{name}/SKILL.md"
    return [
        *({file: text(name, size)} for file in ("AGENTS.md", "CLAUDE.md") for size in (25_000, 30_000, 40_000)),
        *({"AGENTS.md": content} for content in ("", "a\0b", "@../../README.md\n", "@notes.md\n", text("root"))),
        {"CLAUDE.md": "@../../README.md\n"},
        {"CLAUDE.md": "@notes.md\n", "notes.md": "@../../README.md\n"},
        {"GEMINI.md": "See @notes.md, then go on.\n", "notes.md": "Notes.\n"},
        {"AGENTS.override.md": ""},
        {"AGENTS.override.md": text("override")},
        {".codex/config.toml": "project_doc_max_bytes = 300\n"},
        {".claude/settings.json": json.dumps({"claudeMdExcludes": ["**/CLAUDE.md"]})},
        {".gemini/settings.json": json.dumps({"context": {"fileName": "OTHER.md"}})},
        {"opencode.json": "{broken"},
        {".env": "GEMINI_SYSTEM_MD=1\n"},
        {".git/HEAD": "ref: refs/heads/main\n"},
        {".cursor/rules/a.mdc": "---\nalwaysApply: true\n---\nA.\n", ".claude/rules/a.md": "@../../../../README.md\n"},
        *(
            {f"{holder}/{own}": content}
            for holder in (".agents", ".claude")
            for content in (
                "No header.\n",
                skill(name, ""),
                skill(name, "Use: it: [now"),
                skill(name, "x" * 1100),
                skill(name, "x" * 1700),
                skill("Not Usual"),
                skill("shared"),
                skill(name, more="allowed-tools: 7\n"),
                "\ufeff" + skill(name),
            )
        ),
        *({f"{holder}/skills/shared/SKILL.md": skill("shared", "Other.")} for holder in (".agents", ".claude")),
        *(
            {f"{holder}/skills/{name}-{n}/SKILL.md": skill(f"{name}-{n}", "y" * 250) for n in range(count)}
            for holder in (".agents", ".claude")
            for count in (2, 36, 90)
        ),
    ]


def monorepo(seed):
    random = Random(seed)
    files = {"README.md": "Hello.\n", "AGENTS.md": text("root", random.choice([200, 5000, 28_000]))}
    files |= random.choice([{}, {"CLAUDE.md": "@AGENTS.md\n"}, {"CLAUDE.md": text("own"), "GEMINI.md": text("own")}])
    files |= {f"{holder}/skills/shared/SKILL.md": skill("shared") for holder in (".agents", ".claude")}
    files |= random.choice([{}, {"a/AGENTS.md": text("a", 2000), "b/AGENTS.md": text("b")}])
    for number in range(24):
        name = f"part{number}"
        own = random.choice(usual(name)) | (random.choice(oddities(name)) if random.random() < 0.4 else {})
        folder = f"{random.choice('ab')}/{name}"
        files |= {f"{folder}/{path}": content for path, content in own.items()}
    return files


def project_of(tree, files):
    tree.write(files)
    setup = tree.setup(*agent_names())
    return survey(setup.open(tree.repo), setup)


@pytest.mark.parametrize("seed", [*range(10), 116])
def test_the_fullest_of_alike_folders_speaks_for_the_rest(tree, seed):
    project = project_of(tree, monorepo(seed))
    groups = folder_groups(project)
    assert len(groups) < len(project.start_folders)
    one_by_one = settle(project, check_groups(project, [FolderGroup([each], [each]) for each in project.start_folders]))
    assert one_by_one[0]
    assert settle(project, check_groups(project, groups)) == one_by_one


def test_plain_packages_make_one_group_however_many(tree):
    files = {f"packages/p{n}/{path}": content for n in range(60) for path, content in usual(f"p{n}")[3].items()}
    files["packages/p7/AGENTS.md"] = text("large", 9000)
    (group,) = folder_groups(project_of(tree, files))
    assert len(group.folders) == 60
    assert group.largest[0].endswith("/p7")


@pytest.mark.parametrize(
    ("agent", "file", "setting"),
    [
        ("codex", ".codex/config.toml", '[projects."{root}/repo/packages/p3"]\ntrust_level = "untrusted"\n'),
        ("gemini", ".gemini/trustedFolders.json", '{"{root}/repo/packages/p3": "DO_NOT_TRUST"}'),
    ],
)
def test_a_personal_setting_for_one_of_alike_folders_is_found(tree, agent, file, setting):
    files = {
        f"{folder}{name}": text("a")
        for folder in ("", "packages/p1/", "packages/p2/", "packages/p3/")
        for name in ("AGENTS.md", "GEMINI.md")
    }
    (finding,) = tree.write(files | {f"home/{file}": setting}).findings("subfolder-loss", agent)
    assert finding.cwd == "packages/p3"


NAMES = st.sampled_from(["src", "Src", "a", "a.ts", "b.tsx", ".x", "é", "a b", "a-b"])
PARTS = NAMES | st.sampled_from(["**", "*", "*.ts", "*.{ts,tsx}", "[ab].ts", "?.ts", "+(a|src)", "a\\ b", "!a", "."])


@given(st.sets(st.lists(NAMES, min_size=1, max_size=3).map("/".join)), st.lists(PARTS, min_size=1, max_size=3))
def test_no_file_that_a_glob_matches_is_left_untried(files, parts):
    pattern = "/".join(parts)
    tried = set(Inventory(tuple(sorted(files))).may_match([pattern]))
    for matches in (
        shell_matcher((pattern.removeprefix("./"),)),
        gitignore_matcher(tuple(expand_braces(pattern)), ignore_case=True),
    ):
        assert set(filter(matches, files)) <= tried


def test_a_glob_is_tried_on_few_files():
    inventory = Inventory(tuple(sorted(f"p{n}/src/f{n}.ts" for n in range(1000))))
    assert set(inventory.may_match(["p17/**/*.ts"])) < {f"p{n}/src/f{n}.ts" for n in range(1000)} - {"p5/src/f5.ts"}
    assert not list(inventory.may_match(["**/*.{py,rs}"]))
