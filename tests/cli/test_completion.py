import os
import pty
import re
import select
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
    "why AGE": {"AGENTS.md"},
    "pack": {"packages"},
}


# zsh completes only in its line editor. This prints each candidate that a completer adds.
ZSH = r"""autoload -U compinit && compinit -u -D
compadd() { local -a found; builtin compadd -O found "$@"; (( $#found )) && print -l "offer:"${^found}; }
ask() { zle complete-word; BUFFER=; print end-of-offers; }
zle -N ask; bindkey '^I' ask; PS1=
eval "$(<$SCRIPT)"
"""


def offered_by_zsh(tree, script):
    (tree.home / ".zshrc").write_text(ZSH)
    ours, theirs = pty.openpty()
    env = {**tree.env, "SCRIPT": str(script), "TERM": "dumb"}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    with subprocess.Popen(
        [shutil.which("zsh"), "-di"], env=env, cwd=tree.repo, start_new_session=True, **streams
    ) as zsh:
        try:
            for typed in EXPECTED:
                os.write(ours, f"heeded {typed}\t".encode())
                printed = ""
                while "end-of-offers" not in printed:
                    assert select.select([ours], [], [], 60)[0], printed
                    printed += os.read(ours, 65536).decode()
                yield set(re.findall(r"offer:(\S+)", printed))
        finally:
            zsh.kill()
            os.close(ours)
            os.close(theirs)


def offered_by(shell, tree, script):
    lines = [f"source {script}"]
    for typed in EXPECTED:
        words = ["heeded", *typed.split()]
        if shell == "fish":
            lines.append(f"echo (complete -C {shlex.quote(' '.join(words))} | cut -f1 | grep -e '^{words[-1]}')")
        else:
            lines.append(f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}; _shtab_heeded")
            # With no candidate, it is the line editor that offers files, if the script asks for that.
            files = f"complete -p heeded | grep -qe '-o default' && compgen -f -- {words[-1]}"
            lines.append(f"echo ${{COMPREPLY[@]:-$({files})}}")
    command = [shutil.which(shell), "-c", "\n".join(lines)]
    done = subprocess.run(command, env=tree.env, cwd=tree.repo, capture_output=True, text=True)
    return [{word.rstrip("/") for word in line.split()} for line in done.stdout.splitlines()]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_real_shell_completes(tree, shell):
    assert shutil.which(shell), f"{shell} is not installed"
    tree.write({"AGENTS.md": "A.\n", "packages/a.txt": ""})
    (script := tree.root / "script").write_text(tree.run("completion", shell).stdout)
    offered = offered_by_zsh(tree, script) if shell == "zsh" else offered_by(shell, tree, script)
    assert dict(zip(EXPECTED, offered, strict=True)) == EXPECTED
