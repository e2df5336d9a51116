"""What a file held before a session wrote it anew, where the log does not say."""

from functools import partial

from heeded.system import git
from heeded.system.world import World


def committed_text(world: World, time: float | None, path: str) -> str | None:
    """A file's text in the last commit before a time. Empty if it was in none, and None if git cannot tell."""
    if not git.is_checkout(world.disk, world.root):
        return ""
    ask = partial(git.ask, world.root, world.env)
    try:
        if not git.has_commits(world.root, world.env):
            return ""
        if time is None:
            return None
        if not (commit := ask("rev-list", "-1", f"--min-age={time:.0f}", "HEAD").decode().strip()):
            return None if git.shallow_commits(world.root, world.env) else ""
        entry = ask("--literal-pathspecs", "ls-tree", commit, "--", path).split()
        return ask("cat-file", "blob", entry[2].decode()).decode(errors="replace") if entry[1:2] == [b"blob"] else ""
    except (git.GitError, ValueError):
        return None
