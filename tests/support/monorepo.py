"""A repository with the size and the faults of a real one: three agents, some 80 files, and sessions."""

from support.session_logs import edit, loaded, reply, shell, user, write_log

PACKAGES = 14
LOST_FILES = PACKAGES + 1
CLAUDE = """\
# Shop

## Rules
- Never run `git stash`.
- Run `pnpm test` before you commit.
- Always read docs/architecture.md first.
- For the rest, see {guides}.

@docs/gone.md

## Releasing
When you cut a release, follow these steps:
1. Run `pnpm changeset version` on a clean checkout, and read the notes that it writes for each package.
2. Run `pnpm build --all`, and compare the size of each bundle with that of the last release.
3. Run `git tag -s` with the new version, and push the tag once the checks have passed.
4. Run `pnpm publish --recursive`, and wait until the registry shows every package.
5. Run `gh release create` with the notes, and tell the support team what has changed for customers.
"""


def _prose(topic, lines):
    return "".join(f"- Part {number} of {topic} has an owner, who reviews its changes.\n" for number in range(lines))


def write_monorepo(tree):
    claude = CLAUDE.format(guides=", ".join(f"docs/guide-{number}.md" for number in range(12)))
    files = {
        "package.json": "{}",
        "heeded.toml": 'agents = ["claude", "codex", "cursor"]\n',
        "CLAUDE.md": claude,
        "docs/architecture.md": f"# Architecture\n{_prose('the system', 30)}",
        ".claude/agents/tester.md": "---\nname: tester\n---\nRun the tests and report.\n",
        ".agents/rules/style.md": "Always write short functions.\n",
    }
    for number in range(PACKAGES):
        wide = f"`{'very/long/path/' * 12}`"
        own = f"# Package {number}\n\n- Always keep `cents` whole in ledger{number}.\n- It lives in {wide}.\n"
        files[f"packages/p{number}/AGENTS.md"] = own + _prose(f"package {number}", 24)
    for number in range(36):
        header = f"---\nname: task-{number}\ndescription: Does task {number} when a user asks for it\n---\n"
        files[f".claude/skills/task-{number}/SKILL.md"] = header + _prose(f"task {number}", 8)
    for number in range(12):
        files[f"docs/guide-{number}.md"] = _prose(f"guide {number}", 10)
        header = f"---\nglobs: packages/p{number}/**\n---\n"
        files[f".cursor/rules/area-{number}.mdc"] = header + _prose(f"area {number}", 4)
    tree.write(files)
    tasks = [(user("The branch is a mess. Just stash it for now."), shell("git stash"))] * 2
    tasks += [(user("Fix the total."), shell("pnpm test", "ok"), shell("git commit -am Fix"))] * 4
    for day, (asked, *steps) in enumerate(tasks, 1):
        start = loaded(tree, {"CLAUDE.md": claude})
        write_log(tree, start, asked, edit("packages/p1/total.ts"), *steps, reply(), day=f"2099-01-{day:02}")
    return tree
