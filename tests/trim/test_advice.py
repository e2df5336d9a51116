import pytest
from support.session_logs import call, edit, reply, shell, user, write_log
from support.trimming import GIT, LEGACY, RELEASE, SOURCES, STYLE, WEB, advice, plan, titled

import heeded


def project(tree, *sections, **files):
    tree.write({**SOURCES, "CLAUDE.md": titled(*sections), **files}).commit()
    return tree


def sessions(tree, number, *steps):
    for _ in range(number):
        write_log(tree, user("Go on."), *steps, reply())


def test_the_files_alone_give_advice_and_it_says_so(tree):
    project(
        tree, STYLE, WEB, RELEASE, LEGACY, GIT, STYLE.replace("Style", "Reminders"), **{"tools/import_dump.py": "1\n"}
    )
    tree.git("rm", "-q", "tools/import_dump.py")
    removal = tree.commit()
    found = {each["heading"]: each for each in tree.json("trim")["sections"]}
    assert {heading: each["advice"] for heading, each in found.items()} == {
        "Shop": "keep",
        "Style": "keep",
        "Frontend": "scope",
        "Releasing": "skill",
        "Importer": "delete",
        "Git": "keep",
        "Reminders": "delete",
    }
    assert (found["Style"]["path"], found["Style"]["lines"], found["Style"]["tokens"]) == ("CLAUDE.md", [[3, 7]], 32)
    assert found["Frontend"]["paths"] == ["frontend/**"]
    assert removal[:7] in found["Importer"]["evidence"] and "CLAUDE.md:3" in found["Reminders"]["evidence"]
    assert "Too little evidence" in found["Git"]["evidence"] and found["Git"]["relevant"] is None
    assert "rests on the files alone" in " ".join(tree.run("trim").stdout.split())


def test_sessions_count_where_a_check_applied_or_a_command_or_path_was_used(tree):
    project(tree, STYLE, WEB, RELEASE)
    sessions(tree, 1, edit(str(tree.repo / "frontend/src/theme.ts")))
    sessions(tree, 1, call("Read", {"file_path": str(tree.repo / "frontend/src/new.ts")}, "a"))
    sessions(tree, 1, shell("cd . && ./scripts/pack.sh"))
    sessions(tree, 5, edit(str(tree.repo / "server/app.py")))
    for _ in ("read", "from the index"):
        found = advice(tree)
        assert [(found[each].relevant, found[each].advice) for each in ("Style", "Frontend", "Releasing")] == [
            (None, "keep"),
            (2, "scope"),
            (1, "skill"),
        ]
    assert "2 of 8 sessions worked there" in found["Frontend"].evidence
    sessions(tree, 1, shell("npm publish --provenance"))
    assert advice(tree)["Releasing"].relevant == 2


def test_what_most_sessions_need_stays(tree):
    project(tree, WEB, RELEASE)
    sessions(tree, 5, edit(str(tree.repo / "frontend/src/theme.ts")), shell("./scripts/pack.sh"))
    found = advice(tree)
    assert [found[each].advice for each in ("Frontend", "Releasing")] == ["keep", "keep"]
    assert "5 of 5 sessions" in found["Frontend"].evidence and "frequent" in found["Releasing"].evidence


def test_a_ban_is_never_deleted_for_lack_of_use(tree):
    project(tree, GIT, "## Data\n\n- Never run `./scripts/pack.sh` against production.\n")
    sessions(tree, 30, edit(str(tree.repo / "server/app.py")))
    found = advice(tree)
    assert {each.advice for each in found.values()} == {"keep"}
    assert found["Git"].relevant == 0 and "one bad day" in found["Git"].evidence


def test_a_rule_that_is_often_broken_gets_a_guard_until_it_has_one(tree):
    project(tree, STYLE, GIT)
    sessions(tree, 1, shell("git stash"))
    assert advice(tree)["Git"].advice == "keep"
    sessions(tree, 2, shell("git stash"))
    found = advice(tree)["Git"]
    assert (found.advice, found.verdicts[0].violated) == ("guard", 3) and "broken in 3 of" in found.evidence
    assert tree.run(*found.command.split()[1:], "--yes").returncode == 0
    assert advice(tree)["Git"].advice == "keep"


def test_a_step_that_is_often_left_out_gets_the_check_at_the_end_of_a_turn(tree):
    project(tree, "## Checks\n\n- Run `npm test` before you finish.\n- Never run `git stash`.\n")
    sessions(tree, 3, edit(str(tree.repo / "server/app.py")), shell("git stash"))
    for_calls, at_end = (each.split()[1:] for each in advice(tree)["Checks"].command.split(" && "))
    assert ("--at-end" in for_calls, tree.run(*for_calls, "--yes").returncode) == (False, 0)
    found = advice(tree)["Checks"]
    assert (found.advice, found.command.split()[1:]) == ("guard", at_end) and "end of each turn" in found.evidence
    assert ("--at-end" in at_end, tree.run(*at_end, "--yes").returncode) == (True, 0)
    assert advice(tree)["Checks"].advice == "keep"


def test_a_rule_that_no_guard_can_hold_stays_and_is_named(tree):
    project(tree, "## Checks\n\n- Run `npm test` before you push.\n")
    sessions(tree, 3, edit(str(tree.repo / "server/app.py")), shell("git push"))
    found = advice(tree)["Checks"]
    assert found.advice == "keep" and "no further guard" in found.evidence


ITEMS = "\n\n- Write a comment above each exported name, in a whole sentence.\n\n"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (f"## Comments{ITEMS}", f"## Also{ITEMS}".replace("above each", "**above**\n  each"), "delete"),
        (f"## Do{ITEMS}", f"## Never{ITEMS}", "keep"),
        (f"## Frontend{ITEMS}", f"## Server{ITEMS}", "keep"),
        (f"## Comments{ITEMS}", f"## Also{ITEMS}- And sign it.\n", "keep"),
        ("## Tests\n\n`npm test`\n\n", "## Checks\n\n`npm test`\n", "keep"),
        (f"## One{ITEMS}```sh\na\n```\n\n", f"## Two{ITEMS}```sh\nb\n```\n", "keep"),
    ],
)
def test_a_repeat_goes_only_if_it_means_the_same(tree, first, second, expected):
    assert [each.advice for each in plan(project(tree, first, second)).sections] == ["keep", "keep", expected]


def test_the_copy_that_more_agents_and_people_get_stays(tree):
    files = {
        "AGENTS.md": titled(STYLE),
        "CLAUDE.local.md": titled(GIT, STYLE),
        "home/.claude/CLAUDE.md": titled(GIT, STYLE),
    }
    tree.write({"CLAUDE.md": f"@AGENTS.md\n\n{STYLE}{GIT}", **files})
    deleted = [(each.path, each.heading) for each in plan(tree).sections if each.advice == "delete"]
    assert deleted == [("CLAUDE.md", "Style"), ("CLAUDE.local.md", "Git"), ("CLAUDE.local.md", "Style")]


@pytest.mark.parametrize("other", ["AGENTS.md", ".github/copilot-instructions.md"])
def test_copies_for_two_agents_both_stay_even_if_one_reads_both(tree, other):
    project(tree, STYLE, **{other: titled(STYLE, GIT)})
    assert {each.advice for each in plan(tree).sections} == {"keep"}


@pytest.mark.parametrize(
    ("more", "command"),
    [
        ("- Never commit a secret.\n", ["rm", "-q", "tools/import_dump.py"]),
        ("Its settings are in `server/db.py`.\n", ["rm", "-q", "tools/import_dump.py"]),
        ("", ["mv", "tools/import_dump.py", "tools/load.py"]),
    ],
)
def test_a_section_with_anything_that_still_holds_stays(tree, more, command):
    project(tree, LEGACY + more, **{"tools/import_dump.py": "print('many words')\n"}).git(*command)
    tree.commit()
    found = advice(tree)["Importer"]
    assert found.advice == "keep" and "tools/import_dump.py" in found.evidence


RULES = "- Keep each handler short, and give it a name that says what it answers.\n- Return early on bad input.\n"


@pytest.mark.parametrize(
    ("section", "paths"),
    [
        (f"## Handlers (`server/`)\n\n{RULES}", ("server/**",)),
        (f"## Handlers\n\nWhen working in `server/`:\n\n{RULES}", ("server/**",)),
        (f"## Handlers\n\nThese rules apply to `server/**/*.py`.\n\n{RULES}", ("server/**",)),
        (f"## Server conventions\n\n{RULES}", ("server/**",)),
        (f"## TypeScript style\n\n{RULES}", ("**/*.ts",)),
        (f"## Python style\n\n{RULES}", ()),
        (f"## Handlers\n\n{RULES}", ()),
        (f"## Looks\n\nComponents in `frontend/src/` use hooks.\n\n{RULES}", ("frontend/src/**",)),
        (f"## Server\n\n- When editing `server/`, check each input.\n{RULES}", ("server/**",)),
        (f"## Habits\n\n- When editing `server/`, check each input.\n{RULES}", ()),
        (f"## Habits\n\nLogic in `server/` folder, and nowhere else.\n\n{RULES}", ()),
        (
            "## Frontend\n\nUse these:\n```sh\n"
            + "".join(f"npm run task{n}  # does a thing\n" for n in range(5))
            + "```\n",
            (),
        ),
        (f"## Server\n\nAll queries go through `server/db.py`.\n\n{RULES}", ()),
        (f"## Layout\n\n- Put logic in `server/app.py`.\n- Put queries in `server/db.py`.\n{RULES}", ()),
        (f"## Server\n\n- Keep `frontend/src/theme.ts` in step with it.\n{RULES}", ()),
        (
            "## Server (`server/`)\n\nIt is a small service. Its handlers answer the shop, and it reads the stock.\n",
            (),
        ),
    ],
)
def test_a_scope_needs_a_sign_that_it_matters_nowhere_else(tree, section, paths):
    assert plan(project(tree, section)).sections[-1].paths == paths


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("Deploying to staging", "skill"),
        ("Database migrations", "skill"),
        ("Before every commit", "keep"),
        ("Pull requests", "keep"),
        ("Publishing pattern", "keep"),
        ("Steps", "keep"),
        ("Identity and its migration", "keep"),
    ],
)
def test_a_skill_needs_a_task_that_is_occasional(tree, heading, expected):
    assert advice(project(tree, RELEASE.replace("Releasing", heading)))[heading].advice == expected


def test_sessions_can_show_that_a_procedure_is_rare(tree):
    project(tree, RELEASE.replace("Releasing", "Shipping").replace("mailing list", "mailing list" + ", and so on" * 20))
    sessions(tree, 11, edit(str(tree.repo / "server/app.py")))
    assert advice(tree)["Shipping"].advice == "keep"
    sessions(tree, 1, shell("./scripts/pack.sh"))
    assert advice(tree)["Shipping"].advice == "skill"


def test_subsections_move_with_their_section(tree):
    found = advice(project(tree, RELEASE + "### If it fails\n\nStart again.\n\n", GIT))
    assert (found["If it fails"].advice, found["If it fails"].part_of) == ("skill", found["Releasing"].lines[0][0])


def test_text_that_a_tool_writes_or_that_imports_stays(tree):
    marked = f"<!-- BEGIN shipit -->\n{RELEASE}<!-- END shipit -->\n\n"
    found = advice(project(tree, marked, WEB + "@package.json\n"))
    assert [found[each].advice for each in ("Releasing", "Frontend")] == ["keep", "keep"]


def test_tokens_are_those_that_are_sent(tree):
    found = advice(project(tree, STYLE + "<!-- " + "a note " * 100 + "-->\n"))
    assert found["Style"].tokens < 40


def test_bad_input_is_named(tree):
    project(tree, STYLE)
    for options, message in (({"only": ["keep"]}, "FILE:LINE"), ({"only": ["CLAUDE.md:3"]}, "in no section")):
        with pytest.raises(heeded.InputError, match=message):
            plan(tree, **options)
    assert "--yes needs --apply" in tree.run("trim", "--yes").stderr
    with pytest.raises(heeded.InputError, match="over 2,000 sections"):
        plan(tree.write({"CLAUDE.md": "# A\n" * 2001}))


def test_lone_carriage_returns_are_named(tree):
    made = plan(tree.write({"CLAUDE.md": titled(STYLE, RELEASE).replace("\n", "\r")}))
    assert [(each.heading, each.advice) for each in made.sections] == [("", "keep")] and "LF" in made.notes[0]
