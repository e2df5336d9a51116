"""A project whose instructions have one section for each piece of advice."""

import heeded

STYLE = """## Style

- Keep each function short enough to read on one screen.
- Name things for what they mean, and not for their type.

"""
WEB = """## Frontend

- Put each component of `frontend/src/` in a file of its own.
- Take every colour from `frontend/src/theme.ts`, and never write a hex value.
- Give each image an alternative text.

"""
RELEASE = """## Releasing

1. Set the new version in `package.json`, and write the entry for it in the list of changes.
2. Run `./scripts/pack.sh` and look through the archive that it makes for stray files.
3. Upload the archive with `npm publish --provenance`.
4. Announce the version on the mailing list, with a link to its entry.

"""
LEGACY = """## Importer

The importer is `tools/import_dump.py`. It reads the old dumps.

Run `tools/import_dump.py` after a dump changes.

"""
GIT = """## Git

- Never run `git stash`.

"""
SOURCES = {
    "frontend/src/theme.ts": "export const a = 1;\n",
    "server/app.py": "a = 1\n",
    "server/db.py": "b = 1\n",
    "scripts/pack.sh": "true\n",
    "package.json": "{}\n",
}


def titled(*sections):
    return "# Shop\n\n" + "".join(sections).rstrip() + "\n"


def plan(tree, *agents, **options):
    return heeded.plan_trim(tree.repo, tree.setup(*agents), **options)


def advice(tree, *agents, **options):
    return {each.heading: each for each in plan(tree, *agents, **options).sections}


def trim(tree, *agents, **options):
    made = plan(tree, *agents, **options)
    heeded.apply_trim(made, tree.repo, tree.setup(*agents))
    return made
