"""Fetches the files of public repositories that the tests read: python scripts/fetch_public_repos.py FOLDER

Set HEEDED_PUBLIC_DATA to FOLDER afterwards. Each repository becomes one JSON file, so that no agent loads its
instructions by accident. Nothing is checked out, and none of its code is run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

PINNED = Path(__file__).parents[1] / "tests" / "public_repos.json"
SYMLINK_MODE = "120000"


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], check=True, stdout=subprocess.PIPE).stdout.decode()


def fetch_files(url, commit, paths):
    """Return the text of each path at a commit, or `{"symlink": target}` for a link."""
    files = {}
    with tempfile.TemporaryDirectory() as folder:
        git(folder, "init", "--quiet", "--bare")
        git(folder, "fetch", "--quiet", "--depth=1", url, commit)
        for path in paths:
            content = git(folder, "cat-file", "blob", f"{commit}:{path}")
            is_link = git(folder, "ls-tree", commit, "--", path).startswith(SYMLINK_MODE)
            files[path] = {"symlink": content} if is_link else content
    return files


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--list", type=Path, default=PINNED, help="the repositories, commits and paths")
    options = parser.parse_args()
    (options.folder / "repos").mkdir(parents=True, exist_ok=True)
    for name, pinned in json.loads(options.list.read_text()).items():
        try:
            files = fetch_files(pinned["url"], pinned["commit"], pinned["files"])
        except subprocess.CalledProcessError:
            sys.exit(f"Could not fetch the listed files of {pinned['url']} at {pinned['commit']}.")
        (options.folder / "repos" / f"{name}.json").write_text(json.dumps(pinned | {"files": files}))


if __name__ == "__main__":
    main()
