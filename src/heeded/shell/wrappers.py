"""Programs that run another program."""

import os
import re
from collections.abc import Iterator
from itertools import islice

Words = tuple[str, ...]

# Each wrapper, with its options that take a value.
_WRAPPERS: dict[Words, str] = {
    **dict.fromkeys([(name,) for name in ("command", "builtin", "exec", "nohup", "time", "setsid", "stdbuf")], ""),
    **dict.fromkeys([(name,) for name in ("npx", "bunx", "uvx", "pnpx")], "-p --package --from --with --python"),
    **dict.fromkeys([(name, "run") for name in ("poetry", "pipenv", "pdm", "hatch", "pipx", "rye", "pixi")], "-e"),
    **dict.fromkeys([(name, "exec") for name in ("bundle", "pnpm", "npm", "yarn", "mise")], ""),
    **dict.fromkeys([(name, "-m") for name in ("python", "python3")], ""),
    ("uv", "run"): "--with --group --extra --python -p --project --package --directory --only-group",
    ("sudo",): "-u -g -C -D",
    ("doas",): "-u",
    ("env",): "-u -C",
    ("nice",): "-n",
    ("timeout",): "-s -k --signal --kill-after",
    ("watch",): "-n",
    ("xargs",): "-I -n -P -L -d -a -s",
}
_OWN_OPTIONS = {"git": "-C -c --git-dir --work-tree --namespace", "make": "-C -f", "gh": "-R --repo"}
_OWN_OPTIONS |= dict.fromkeys(("npm", "pnpm", "yarn"), "-C --prefix --dir --cwd --filter -F -w --workspace")
_OWN_OPTIONS |= {"kubectl": "-n --namespace --context --kubeconfig", "docker": "-H --host --context -c --config"}
_OWN_OPTIONS |= {"helm": "-n --namespace --kube-context", "terraform": "", "uv": "--directory --project"}
# A script of such a name is not the package manager's own command of that name.
_BUILT_IN = ("install", "ci", "add", "remove", "update", "publish", "pack", "version", "audit", "link", "init")
_BUILT_IN_OF = {
    "npm": _BUILT_IN,
    "yarn": _BUILT_IN,
    "pnpm": (*_BUILT_IN, "deploy"),
    "bun": (*_BUILT_IN, "test", "build"),
}
_FIRST_WORDS = frozenset({"find", *(name[0] for name in _WRAPPERS)})
MAX_LAYERS = 20


def unwrapped(words: Words) -> tuple[Words, ...]:
    """Return the command as written, then each command inside it."""
    if words and words[0] not in _FIRST_WORDS and "/" not in words[0]:
        return (words,)
    return tuple((program_name(layer), *layer[1:]) for layer in layers(words))


def layers(words: Words) -> Iterator[Words]:
    """Yield what `unwrapped` returns, with each program's path as it was written."""
    return islice(_layers(words), MAX_LAYERS)


def program_name(words: Words) -> str:
    return os.path.basename(words[0]) or words[0]


def _layers(words: Words) -> Iterator[Words]:
    while words:
        yield words
        words = (program_name(words), *words[1:])
        if words[0] == "find" and (starts := [i for i, word in enumerate(words) if word in ("-exec", "-execdir")]):
            words = tuple(word for word in words[starts[0] + 1 :] if word not in (";", "+"))
            continue
        name = next((key for key in (words[:2], words[:1]) if key in _WRAPPERS), None)
        if name is None or words[:2] in (("command", "-v"), ("command", "-V")):
            return
        words = _past_options(words[len(name) :], _WRAPPERS[name])
        if name == ("timeout",):
            # Its first operand is the duration.
            words = words[1:]


def without_own_options(words: Words) -> Words:
    """Drop the options before a sub-command: `git -C x push` becomes `git push`."""
    return (words[0], *_past_options(words[1:], _OWN_OPTIONS[words[0]])) if words[0] in _OWN_OPTIONS else words


def usual_spelling(words: Words) -> Words:
    """Normalise a command: `npm run test` becomes `npm test`, `npm i` is `npm install`, and `pip3` is `pip`."""
    program, *rest = without_own_options(words)
    if program in _BUILT_IN_OF and rest[:1] == ["i"]:
        rest[0] = "install"
    elif program in _BUILT_IN_OF and len(rest) > 1 and rest[0] == "run" and rest[1] not in _BUILT_IN_OF[program]:
        del rest[0]
    versioned = program.startswith("p") and re.fullmatch(r"(pip|python)3(?:\.\d+)?", program)
    return (versioned[1] if versioned else program, *rest)


def _past_options(words: Words, with_values: str) -> Words:
    index = 0
    while index < len(words) and (words[index].startswith("-") or "=" in words[index]):
        index += 2 if words[index] in with_values.split() else 1
    return words[index:]
