"""Programs that run another program."""

import os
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
_FIRST_WORDS = frozenset({"find", *(name[0] for name in _WRAPPERS)})
MAX_LAYERS = 20


def unwrapped(words: Words) -> tuple[Words, ...]:
    """The command as written, then each command inside it."""
    if words and words[0] not in _FIRST_WORDS and "/" not in words[0]:
        return (words,)
    return tuple(islice(_layers(words), MAX_LAYERS))


def _layers(words: Words) -> Iterator[Words]:
    while words:
        words = (os.path.basename(words[0]) or words[0], *words[1:])
        yield words
        if words[0] == "find" and (starts := [i for i, word in enumerate(words) if word in ("-exec", "-execdir")]):
            words = tuple(word for word in words[starts[0] + 1 :] if word not in (";", "+"))
            continue
        name = next((key for key in (words[:2], words[:1]) if key in _WRAPPERS), None)
        if name is None or words[:2] in (("command", "-v"), ("command", "-V")):
            return
        words = _past_options(words[len(name) :], _WRAPPERS[name])[name == ("timeout",) :]


def without_own_options(words: Words) -> Words:
    """`git -C x push` is `git push`, and `npm run test` is `npm test`."""
    rest = _past_options(words[1:], _OWN_OPTIONS[words[0]]) if words[0] in _OWN_OPTIONS else words[1:]
    runs_script = words[0] in ("npm", "pnpm", "yarn", "bun") and rest[:1] == ("run",) and len(rest) > 1
    return (words[0].removesuffix("3") if words[0] in ("pip3", "python3") else words[0], *rest[runs_script:])


def _past_options(words: Words, with_values: str) -> Words:
    index = 0
    while index < len(words) and (words[index].startswith("-") or "=" in words[index]):
        index += 2 if words[index] in with_values.split() else 1
    return words[index:]
