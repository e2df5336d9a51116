"""Ways to take git, or a part of the history, away. Those that break git return what heeded then says."""

import shutil


def missing(tree):
    tree.env["PATH"] = str(tree.root / "bin")
    return "git is not on the PATH"


def refusing(tree):
    """Only root can give a folder away. Git's own switch for that case is set behind heeded's back."""
    wrapper = tree.root / "bin" / "git"
    wrapper.write_text(f'#!/bin/sh\nGIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec {shutil.which("git")} "$@"\n')
    wrapper.chmod(0o755)
    return f"git config --global --add safe.directory {tree.repo}"


def corrupt_index(tree):
    (tree.repo / ".git" / "index").write_bytes(b"damaged")
    return "to rebuild the index"


def cloned(tree, *options):
    """Replaces the repository with a clone of it."""
    tree.git("config", "uploadpack.allowFilter", "true")
    origin = tree.repo.rename(tree.root / "origin")
    tree.repo.mkdir()
    tree.git("clone", "-q", *options, origin.as_uri(), ".")
