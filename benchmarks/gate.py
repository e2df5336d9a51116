"""How `lock`, `check` and `fix` grow: the time for 600 folders and 400 skills, over that for half of each."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from common import HEEDED, Row, best_in_turn, environment, report, seconds
from monorepo import guide, package, skill

FOLDERS, SKILLS = 600, 400


def generate(repo, env, folders, skills):
    """Four agents are in use. Half of the skills are the whole project's, and the others each a package's."""
    files = {"AGENTS.md": guide("the repository", 120), "CLAUDE.md": "@AGENTS.md\n", "GEMINI.md": "@./AGENTS.md\n"}
    files |= {".github/copilot-instructions.md": guide("reviews"), "docs/style.md": guide("style"), "README.md": "A.\n"}
    for n in range(folders):
        files |= {f"{package(n)}/AGENTS.md": guide(f"package {n}"), f"{package(n)}/package.json": "{}\n"}
        files |= {f"{package(n)}/CLAUDE.md": "@AGENTS.md\n"} if n % 2 else {}
    for n in range(skills):
        holder = f"{package(n)}/" if n % 4 > 1 else ""
        files[f"{holder}{'.claude' if n % 2 else '.agents'}/skills/task-{n}/SKILL.md"] = skill(f"task-{n}")
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    for command in (["git", "init", "-q"], ["git", "add", "-A"]):
        subprocess.run(command, cwd=repo, env=env, check=True)
    return sum(map(len, files.values()))


def rows():
    with tempfile.TemporaryDirectory() as folder:
        half, whole, env = Path(folder, "half"), Path(folder, "whole"), environment(Path(folder, "home"))
        generate(half, env, FOLDERS // 2, SKILLS // 2)
        written = generate(whole, env, FOLDERS, SKILLS)
        for command, *options in (("lock",), ("check",), ("fix", "--dry-run")):
            timers = [partial(seconds, [*HEEDED, command, *options], repo, env) for repo in (half, whole)]
            small, large = best_in_turn(timers, 3)
            work = f"{command}, {FOLDERS} folders and {SKILLS} skills"
            yield Row(work, large / small, "×", 2.3, f"of half as many ({small:.1f} s); linear is 2×")
        yield Row("the lock's size", 100 * (whole / "heeded.lock").stat().st_size / written, "%", None, "of the text")


if __name__ == "__main__":
    report(rows())
