import shlex
import shutil
import subprocess

import pytest

from heeded.agents import agent_names
from heeded.cli import COMMANDS

EXPECTED = {
    "re": {name for name in COMMANDS if name.startswith("re")},
    "--mat": {"--matrix"},
    "show --agent c": {name for name in agent_names() if name.startswith("c")},
    "report --format m": {"markdown"},
    "skill in": {"install"},
    "exp an": {"analyse"},
    "exp run --reh": {"--rehearse"},
    "exp init --reh": set(),
    "records --mat": set(),
}


def asking(shell, typed):
    words = ["heeded", *typed.split()]
    if shell == "fish":
        return f"echo (complete -C {shlex.quote(' '.join(words))} | cut -f1 | grep -e '^{words[-1]}')"
    if shell == "zsh":
        setting = f"words=({' '.join(words)}); CURRENT={len(words)}"
        # In zsh it is the line editor that keeps the candidates which match.
        offered = f"compgen -F _heeded -- $words[-1] | grep -e '^{words[-1]}'"
        return f"{setting}; COMP_WORDS=($words); COMP_CWORD=$((CURRENT-1)); echo $({offered})"
    return f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}; _heeded; echo ${{COMPREPLY[@]}}"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_real_shell_completes(tree, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    start = ["autoload -U compinit && compinit -u -D"] * (shell == "zsh")
    script = [*start, tree.run("completion", shell).stdout, *(asking(shell, typed) for typed in EXPECTED)]
    done = subprocess.run([shell, "-c", "\n".join(script)], env=tree.env, cwd=tree.repo, capture_output=True, text=True)
    assert dict(zip(EXPECTED, (set(line.split()) for line in done.stdout.splitlines()), strict=True)) == EXPECTED
