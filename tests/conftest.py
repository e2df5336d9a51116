import gc
import json
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import settings
from support import REAL_ENV, TESTS, forking
from support.skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: F401

from heeded import Setup, scan
from heeded.loaded.selfcheck.cases import Case, write_case
from heeded.system.writing import cache_folder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")
_commands_started = set()


def pytest_sessionstart():
    # A shell's background job ignores interrupts, and so would the processes that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    # All that is imported by now stays to the end, and each full garbage collection would walk through it again.
    gc.freeze()
    # As in the program itself.
    gc.set_threshold(50_000)


class Tree:
    """A throwaway machine: `repo/`, `home/` and `etc/` under one root, and heeded run as a user runs it."""

    def __init__(self, root, forks=True):
        self.root = root
        self.forks = forks
        self.repo = root / "repo"
        self.home = root / "home"
        # The system's own folders hold git, node and a shell, and no agent.
        tools = dict.fromkeys([str(root / "bin"), "/usr/bin", "/bin"])
        self.env = {"PATH": os.pathsep.join(tools), "HOME": str(self.home), "HEEDED_DEBUG": "1"}
        self.env |= {name: REAL_ENV[name] for name in ("PYTHONPYCACHEPREFIX",) if name in REAL_ENV}
        (root / "bin").mkdir()
        if node := next(filter(os.path.exists, (f"{each}/node" for each in os.get_exec_path(REAL_ENV))), None):
            (root / "bin" / "node").symlink_to(node)
        write_case(Case(files={}, seen=None), str(root))

    def with_fetched_agents(self):
        """Shares the agents that the test run has fetched, and nothing else of the real cache."""
        (self.root / "cache").mkdir()
        (self.root / "cache" / "agents").symlink_to(os.path.join(cache_folder(REAL_ENV), "agents"))
        self.env["HEEDED_CACHE_DIR"] = str(self.root / "cache")
        return self

    def write(self, files):
        """Paths are from the repository, unless they start with `home/`, `etc/` or `repo/`."""
        tops = ("home/", "etc/", "repo/")
        placed = {path if path.startswith(tops) else f"repo/{path}": content for path, content in files.items()}
        write_case(Case(files=placed, git=(), seen=None), str(self.root))
        return self

    def setup(self, *agents, **fields):
        return Setup(**{"agents": agents, "env": self.env, "system_root": self.root, **fields})

    def scan(self, *agents, cwd=".", **fields):
        return scan(self.repo / cwd, self.setup(*agents, **fields))

    def findings(self, check, *agents, **fields):
        return [finding for finding in self.scan(*agents, **fields).findings if finding.check == check]

    def run(self, *arguments, cwd=".", env=(), stdin=""):
        variables = self.env | dict(env)
        # A command's first run is a plain start, which shows that it imports what it needs.
        is_first = arguments[:1] not in _commands_started
        _commands_started.add(arguments[:1])
        if self.forks and not is_first and forking.can_run(variables):
            return forking.run(arguments, self.repo / cwd, variables, stdin)
        return subprocess.run(
            [sys.executable, "-m", "heeded", *map(str, arguments)],
            cwd=self.repo / cwd,
            env=variables,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def json(self, command, *arguments, **options):
        done = self.run(command, "--format", "json", *arguments, **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, *arguments]
        return subprocess.run(command, cwd=self.repo, env=self.env, check=True, capture_output=True, text=True).stdout

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Change", "--allow-empty")
        return self.git("rev-parse", "HEAD").strip()


@pytest.fixture
def tree(tmp_path, request):
    return Tree(tmp_path.resolve(), forks=request.path != TESTS / "cli" / "test_cli.py")


@pytest.fixture
def other_tree(tmp_path_factory):
    return Tree(tmp_path_factory.mktemp("elsewhere").resolve())
