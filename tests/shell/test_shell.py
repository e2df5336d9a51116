import pytest
from hypothesis import given
from hypothesis import strategies as st

from heeded.shell.commands import parse
from heeded.shell.files import changed_files
from heeded.shell.matching import commit_message, matching


def runs(line, pattern):
    return [command for command in parse(line).commands if matching(command, [pattern])]


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "git add . && git commit -m x; git push origin main 2>&1 | tail -1",
        "git -C ../other -c a=b push",
        "echo $(git push)",
        'x="$(/usr/bin/git push)"',
        "sudo -u me env A=1 timeout 10 git 'push'",
        "bash -lc 'cd a && git push'",
        'eval "git push"',
        "(cd a; git push) > log",
        "cat <<EOF && git push\nnotes\nEOF",
        "sh <<EOF\ngit push\nEOF",
        "echo main | xargs -n 1 git push origin",
        " && ".join(["true"] * 500) + " && git push",
    ],
)
def test_a_push_is_found(line):
    assert len(runs(line, "git push")) == 1


@pytest.mark.parametrize(
    "line",
    [
        'echo "git push"',
        "# git push",
        "git commit -m 'then git push'",
        "git stash push",
        "git push --dry-run",
        "cat > notes.md <<EOF\ngit push\nEOF",
        "grep -r 'git push' .",
        "command -v git push",
    ],
)
def test_no_push(line):
    assert runs(line, "git push") == []


@pytest.mark.parametrize(
    ("line", "pattern", "found"),
    [
        ("git push -f origin", "git push --force", True),
        ("git push --force-with-lease", "git push --force", False),
        ("rm -f -r build", "rm -rf", True),
        ("rm -r build", "rm -rf", False),
        ("rm -fr a", "rm -rf", True),
        ("rm --recursive a --force", "rm -Rf", True),
        ("rm -- -rf", "rm -rf", False),
        ("git push origin +main", "git push -f", True),
        ("git push -uf origin main", "git push --force", True),
        ("git push -nf", "git push --force", False),
        ("git push origin :old", "git push --delete", True),
        ("git commit -anm x", "git commit --no-verify", True),
        ("git commit -mnote", "git commit --no-verify", False),
        ("git commit -m -n", "git commit --no-verify", False),
        ("git commit -m --help -n", "git commit --no-verify", True),
        ("git branch --delete --force a", "git branch -D", True),
        ("git branch -d a", "git branch -D", False),
        ("git clean -xdf", "git clean -fd", True),
        ("find . -depth -name a -ls", "find -delete", False),
        ("npm i -g a", "npm install --global", True),
        ("npm run publish", "npm publish", False),
        ("bun run test", "bun test", False),
        ("kubectl -n a delete pod b", "kubectl delete", True),
        ("python3.12 a.py", "python", True),
        ("test -f a", "./scripts/test", False),
        ("cd scripts && ./test", "./scripts/test", True),
        ("bash scripts/test", "./scripts/test", True),
        ("other/test", "./scripts/test", False),
        ("uv run --with x python -m pytest -q", "pytest", True),
        ("pnpm --filter web run test", "pnpm test", True),
    ],
)
def test_flags_and_wrappers(line, pattern, found):
    assert bool(runs(line, pattern)) == found


@pytest.mark.parametrize(
    ("line", "decides"),
    [
        ("cd a && pytest > log", True),
        ("pytest && echo ok", True),
        ("pytest | tail", False),
        ("set -o pipefail; pytest | tail", True),
        ("pytest || true", False),
        ("pytest; echo done", False),
        ("pytest &", False),
    ],
)
def test_whether_the_exit_code_is_the_commands(line, decides):
    assert [command.decides_success for command in runs(line, "pytest")] == [decides]


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("cd a && echo x >> b 2>/dev/null", ["a/b"]),
        ("sed -i 's/a/b/' c d; sed -n 1p e", ["./c", "./d"]),
        ("cp a b; git rm c; cat d | tee e", ["./b", "./c", "./e"]),
        ("cat 2>/dev/null p.md", []),
    ],
)
def test_changed_files(line, files):
    assert [file for command in parse(line).commands for file in changed_files(command)] == files


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("git commit -am 'Fix it' -m Body", "Fix it\n\nBody"),
        ('git commit -m "$(cat <<\'EOF\'\nFix "it"\n\nBody\nEOF\n)"', 'Fix "it"\n\nBody'),
        ('git commit -m "One\nTwo"', "One\nTwo"),
        ('git commit -m "$TEXT"', None),
    ],
)
def test_commit_messages(line, message):
    (command,) = runs(line, "git commit")
    assert commit_message(command.words, command.feed) == message


@given(st.lists(st.sampled_from([*"|&;()<>'\"`$\n\\{} ", "<<E", "E", "sh -c", "git push", "eval ", "$("]), max_size=14))
def test_quoted_text_is_never_a_command_and_nothing_crashes(parts):
    text = "".join(parts)
    parse(text)
    assert runs("echo '" + text.replace("'", "") + "'", "git push") == []
