import os
import re
import shutil

import oryaml
import pytest
from support import PROBED, TESTS, program, snapshot

from heeded import InputError
from heeded.agents import agent_names, get_agent
from heeded.generate.install import install_skill
from heeded.generate.skill import make_skill, write_sealed

NAME = "use-when-cutting-release"


@pytest.fixture
def project(tree):
    return tree.write(
        {"docs/release.md": "# The release playbook\nTag it.\n", "AGENTS.md": "Hi\n", "CLAUDE.md": "Hi\n"}
    )


def make(tree, **options):
    return make_skill("docs/release.md", tree.repo, tree.setup(), **{"when": "cutting a release"} | options)


def install(tree, *agents, env=(), **options):
    return install_skill(NAME, tree.repo, tree.setup(*agents, env=tree.env | dict(env)), **options)


def states(done):
    return {copy.path: copy.state for copy in done.copies}


@pytest.mark.parametrize(
    "when",
    [
        None,
        "Use when fixing: a \"bug\" # or 'two'\n",
        "a ----- b \\ \x85\u2028 {c}",
        "色を選ぶ",
        "x" * 99,
        "ça va " * 30,
    ],
)
def test_the_header_is_strict_yaml_within_the_specification(project, when):
    made = make(project, when=when)
    header = oryaml.loads((project.repo / made.path).read_text().split("---")[1])
    assert set(header) == {"name", "description", "metadata"} and header["description"].startswith("Use when ")
    assert re.fullmatch(r"use-(when|for)(-[a-z0-9]+)+", header["name"]) and len(header["name"]) <= 64
    assert made.path == f"skills/{header['name']}/SKILL.md"
    assert "read all of `docs/release.md`" in made.text and "the project's standard wins" in made.text


@pytest.mark.parametrize("options", [{"name": "../up"}, {"name": "Bad"}, {"when": "x " * 600}, {"command": "a\nb"}])
def test_what_cannot_be_a_skill_is_refused(project, options):
    with pytest.raises(InputError):
        make(project, **options)
    assert not (project.repo / "skills").exists()


def test_install_is_idempotent_takes_crlf_as_unedited_and_keeps_edits(project):
    make(project)
    first, second = f".claude/skills/{NAME}/SKILL.md", f".agents/skills/{NAME}/SKILL.md"
    assert states(install(project)) == {first: "written", second: "written"}
    (project.repo / first).write_bytes((project.repo / first).read_bytes().replace(b"\n", b"\r\n"))
    before = snapshot(project.repo)
    assert set(states(install(project)).values()) == {"unchanged"} and snapshot(project.repo) == before
    source = project.repo / f"skills/{NAME}/SKILL.md"
    source.write_text(source.read_text().replace("cutting a", "shipping a"))
    assert make(project).state == "edited"
    (project.repo / second).write_text(edited := (project.repo / second).read_text() + "Mine.\n")
    done = install(project)
    assert states(done) == {first: "updated", second: "edited"} and done.fails()
    assert (project.repo / second).read_text() == edited and "shipping a" in (project.repo / first).read_text()


def test_a_users_skill_works_from_any_repository(project, other_tree):
    make(project)
    install(project)
    done = install(project, *agent_names(), user=True)
    assert set(states(done)) == {f"~/{folder}/skills/{NAME}/SKILL.md" for folder in (".claude", ".agents")}
    assert not done.fails()
    text = (project.home / f".agents/skills/{NAME}/SKILL.md").read_text()
    assert f"`{project.repo}/docs/release.md`" in text and "repository's root" not in text
    loads = [load for record in other_tree.scan(env=project.env).records for load in record.loads if load.reached]
    assert len(loads) >= len(agent_names())


def test_a_moved_settings_folder_is_followed(project):
    make(project)
    (moved := project.home / "moved").mkdir()
    done = install(project, "claude", user=True, env={"CLAUDE_CONFIG_DIR": str(moved)})
    assert list(states(done)) == [f"~/moved/skills/{NAME}/SKILL.md"] and not done.fails()


def test_a_path_or_command_that_does_not_work_from_there_installs_nothing(project):
    make(project, command="cat docs/release.md")
    before = snapshot(project.root)
    with pytest.raises(InputError, match=r"in an empty folder `cat docs/release.md` exited with 1"):
        install(project, user=True, run_command=True)
    assert snapshot(project.root) == before and not install(project, run_command=True).fails()
    make(project, command="true")
    with pytest.raises(InputError, match="printed nothing"):
        install(project, run_command=True)
    make(project)
    (project.repo / "docs/release.md").unlink()
    with pytest.raises(InputError, match="no such file"):
        install(project)


def test_a_command_runs_only_with_consent(project):
    make(project, command="touch ran && echo text")
    ran = project.repo / "ran"
    assert ("was not run" in install(project).checked, ran.exists()) == (True, False)
    for options, answer, runs in (([], "", False), ([], "n\n", False), ([], "y\n", True), (["--yes"], "", True)):
        done = project.run("skill", "install", NAME, "--no-probe", *options, stdin=answer)
        assert (done.returncode, ran.exists(), "[y/N]" in done.stderr) == (0, runs, not options)
        ran.unlink(missing_ok=True)


def test_the_files_beside_a_skill_are_copied_updated_and_removed_and_edits_stay(project):
    make(project)
    source, copy = project.repo / "skills" / NAME, project.repo / ".claude/skills" / NAME
    files = {"scripts/tag.sh": "git tag\n", "notes.md": "One.\n", "old.md": "Old.\n", "mine.md": "Ours.\n"}
    private = {".env": "KEY=1\n", "debug.log": "Private.\n"}
    project.write({f"skills/{NAME}/{name}": text for name, text in (files | private).items()} | {".gitignore": "*.log"})
    (source / "scripts/tag.sh").chmod(0o755)
    (source / "same.md").symlink_to("old.md")
    (source / os.fsdecode(b"logo\xe9.png")).write_bytes(b"\0\xff\r\n")

    def installed():
        return {
            one.path.removeprefix(f".claude/skills/{NAME}/"): one.state for one in install(project, "claude").copies
        }

    assert installed() == dict.fromkeys(["SKILL.md", *files, "same.md", r"logo\xe9.png"], "written")
    assert install(project, "claude").left_out == tuple(private)
    assert os.access(copy / "scripts/tag.sh", os.X_OK)
    assert (copy / os.fsdecode(b"logo\xe9.png")).read_bytes() == b"\0\xff\r\n"
    (copy / "notes.md").write_bytes(b"One.\r\n")
    (copy / "mine.md").write_text("Edited.\n")
    for name in ("old.md", "same.md"):
        (source / name).unlink()
    project.write({f"skills/{NAME}/{name}": "Two.\n" for name in ("notes.md", "mine.md")})
    changed = {name: state for name, state in installed().items() if state != "unchanged"}
    assert changed == {"notes.md": "updated", "mine.md": "edited", "old.md": "removed", "same.md": "removed"}
    assert [(copy / name).read_text() for name in ("notes.md", "mine.md")] == ["Two.\n", "Edited.\n"]


@pytest.mark.parametrize(
    ("create", "cause"),
    [
        (lambda path: path.symlink_to("../../CLAUDE.md"), "is a link"),
        (lambda path: path.symlink_to("."), "is a link"),
        (os.mkfifo, "no regular file"),
        (lambda path: path.write_bytes(bytes(9 << 20)), "over 8 MiB"),
    ],
)
def test_a_file_that_cannot_be_copied_safely_installs_nothing(project, create, cause):
    make(project)
    create(project.repo / "skills" / NAME / "odd")
    with pytest.raises(InputError, match=f"odd .*{cause}"):
        install(project)
    assert not (project.repo / ".claude").exists()


def test_nothing_is_written_through_a_link_in_an_installed_skill(project):
    make(project)
    install(project, "claude")
    project.write({f"skills/{NAME}/scripts/a.sh": "", f".claude/skills/{NAME}/scripts": {"symlink": str(project.home)}})
    assert (install(project, "claude").fails(), list(project.home.iterdir())) == (True, [])


def test_a_stored_list_of_files_tells_an_unedited_copy(project):
    make(project)
    install(project, "claude")
    project.write({f"skills/{NAME}/notes.md": "Two.\n", f".claude/skills/{NAME}/notes.md": "One.\n"})
    manifest = project.repo / f".claude/skills/{NAME}/.heeded-files.json"
    manifest.write_text('{"version": 2}')
    with pytest.raises(InputError, match="newer heeded"):
        install(project, "claude")
    shutil.copy(TESTS / "stored/skill-files-v1/heeded-files.json", manifest)
    assert states(install(project, "claude"))[f".claude/skills/{NAME}/notes.md"] == "updated"


def test_a_link_out_of_the_repository_is_not_written_through(project):
    make(project)
    project.write({".claude": {"symlink": str(project.home)}})
    with pytest.raises(InputError, match="leads out of the repository"):
        install(project)
    assert not list(project.home.iterdir())


def test_a_hidden_skill_is_reported_with_its_cause(project):
    make(project)
    project.write({".claude/settings.json": f'{{"skillOverrides": {{"{NAME}": "off"}}}}'})
    done = project.run("skill", "install", NAME, "--agent", "claude")
    assert (
        done.returncode == 1
        and "does not list it" in done.stdout
        and "hides the skill" in " ".join(done.stdout.split())
    )


@pytest.mark.parametrize("agent", PROBED)
def test_the_real_agent_lists_it(project, agent):
    project.with_fetched_agents()
    program(agent)
    make(project)
    spec = get_agent(agent).spec
    setup = project.setup(agent, version=spec.versions[-1], env=project.env | dict(spec.case_env))
    (listing,) = install_skill(NAME, project.repo, setup).listings
    assert (listing.evidence, listing.listed, listing.note) == ("probed", True, "")


def test_a_copy_that_another_run_has_just_written_is_no_edit(project):
    world, path = project.setup().open(project.repo), str(project.repo / "new" / "SKILL.md")
    assert not world.disk.exists(path)
    assert [write_sealed(world, path, "Text.\n") for _ in range(2)] == ["written", "unchanged"]
