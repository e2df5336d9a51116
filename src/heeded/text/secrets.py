"""Keeping secrets out of what heeded prints and stores. Time is linear in the text, and no line is added or lost."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from msgspec import Struct, structs

from heeded.model.errors import InputError
from heeded.text.lines import BOM
from heeded.text.settings import SUFFIXES, SettingsError, parse_json, parse_toml

MASK = "[redacted]"
MAX_SECRETS = 500
"""Each is sought in every quotation."""
OF_PASSWORDS = r"(?i:pass(?:word|wd|phrase|code)|credential|\bpin\b(?= is|:)|log ?in (?:with|as)\b)"
"""No mask knows a password in prose, so text with these words is not quoted."""
_SHORTEST = 8
_SHORTEST_PASSWORD = 4
_PLAINLY_RANDOM = 20
# Masking these wherever they stand would hide ordinary words and folders, and keep nothing secret.
_DEFAULT_PASSWORDS = frozenset({"changeme", "keycloak", "minioadmin", "password", "postgres", "rabbitmq", "wordpress"})

Span = tuple[int, int]

# Names are matched as their words in lower case, each with a space on both sides.
_SECRET_NAME = (
    r"(?<!mon|don|tur|hot|hoc|joc)keys? |token |(?:api|auth|access) ?tokens |secret(?!ar)|passw|passphrase"
    r"|credential|headers|cookie|bearer|authorization|webhook|signature|connection string|sessid |jsessionid "
    r"| (?:pass|pat|jwt|dsn|sig|auth|creds) $|\w pwd $"
)
_OF_A_PLACE = r" (?:file|path|dir|folder|name|type|kind|count|limit|budget|length|size|store|env|var|helper|command) $"
_OF_COMMON_USE = r"^ (?:(?:primary|foreign|sort|cache|public) )?(?:keys?|headers|signature|sig|pass|pat|auth|webhook) $"

_TAIL = r"[\w-]{16,}"
_MIXED = r"(?=[a-z_-]{0,40}[A-Z0-9]|[a-z]{20})"
# The fixed letters with which a key starts, and what follows them.
_KEYS = {
    **dict.fromkeys(("sk-", "sk_"), rf"(?!learn){_TAIL}"),
    **dict.fromkeys(("pk-", "pk_", "rk-", "rk_", "npm_", "hf_", "gsk_", "xai-", "pplx-"), _MIXED + _TAIL),
    **dict.fromkeys(("github_pat_", "AIza", "GOCSPX-", "whsec_", "pypi-Ag", "r8_"), _TAIL),
    **dict.fromkeys(("lin_api_", "ntn_", "sbp_", "dckr_pat_", "nvapi-"), _TAIL),
    **dict.fromkeys(("ya29.", "SG.", "hvs.", "ATATT", "ABSK", "AGE-SECRET-KEY-"), r"[\w.=+/-]{20,}"),
    **dict.fromkeys(("AKIA", "ASIA"), r"[A-Z0-9]{16}\b"),
    **dict.fromkeys(("dop_v1_", "doo_v1_", "dor_v1_"), _TAIL),
    "gh": rf"[pousr]_{_TAIL}",
    "gl": rf"(?:pat|rt|dt|ptt)-{_TAIL}",
    "xox": rf"[a-z]-{_TAIL}",
    "xapp-": rf"\d{_TAIL}",
    "shp": rf"(?:at|ss|ca)_{_TAIL}",
    "eyJ": r"[\w-]{8,}(?:\.[\w-]+){0,4}",
}
# A key starts a word, or follows an escape. Testing that after its first letter keeps the search quick.
_STARTS_A_WORD = r"(?:(?<![A-Za-z0-9].)|(?<=\\[nrt].)|(?<=%[0-9A-F]{2}.))"
_GAP = r"(?: |\\\r?\n)++"
_OPTIONS = rf"(?:{_GAP}(?![|;&])(?:'[^']{{0,400}}+'|\"[^\"]{{0,400}}+\"|[^\s`]{{1,400}}+)){{0,24}}?{_GAP}"
_WORD = r"(?:\\?[\"'])?(?![$<\[{-])((?<=')[^'\n]{4,2000}|(?<=\")[^\"\\\n]{4,2000}|[^\s\"'`\\]{4,2000})"
# Each program, with what comes just before a password among its arguments.
_PASSWORD_ARGUMENTS = {
    "sshpass": "-p ?",
    **dict.fromkeys(("docker login", "podman login", "registry login", "az login", "oc login"), "-p "),
    "mongo": r"-u \S{1,100} -p ",
    "redis-cli": "-a ",
    "ldap": "-w ",
    "sqlcmd": "-P ?",
    "zip": "-P ",
    "7z": "-p",
    "secret set": "(?:-b|--body)[ =]",
}
# Each pattern is under a word that it needs, so that few are compiled and run. Its last group is the secret.
_IN_CONTEXT = {
    "://": r"://([^\s/:@\"']{0,200}+:[^\s/\"]{1,200}|[\w.~%-]{20,200})@",
    "PRIVATE KEY": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
    r"((?:(?:\s|\\[nr]|> ?)*+(?:(?:Proc-Type|DEK-Info|Version): [\w ,.-]*|[\w+/=]++(?! [a-z]+\b)))++)",
    "hooks.slack.com": r"hooks\.slack\.com/[a-z]+/([\w/-]{16,})",
    "/api/webhooks/": r"discord(?:app)?\.com/api/webhooks/([\w/-]{16,})",
    "-u": r"-(?<=[ -]-)(?:u|user|proxy-user)[ =][\"']?[^\s:\"']{1,100}+:(?!\$|\d+\b)([^\s\"']{4,})",
    "mysql": r"mysql[a-z]{0,6}(?: [^\s]{1,60}){0,8}? -p[\"']?(?!\$)([^\s\"'`]{4,})",
    "Helper": rf"(?:Key|Token)Helper\\?\": ?\\?\"(?:echo(?: -n)?|printf(?: '?%s'?)?) {_WORD}",
    "curl": rf"curl{_OPTIONS}-[a-zA-Z]{{0,6}}[uU] ?(?:\\?[\"'])?[^\s:\"']{{1,100}}+:(?!\$)([^\s\"'\\]{{4,}})",
    # Any cookie may be a login. Without `=`, the value of curl's -b names a file.
    "=": r"-(?<=\s-)[fgiIkLsSv#]{0,6}b\s{0,8}(?:\\?[\"'])?[\w.%-]{1,100}+=(?![$<\[{])"
    r"((?:[^\s\"'\\]|(?<=;) ){4,})",
    "pass:": r"-pass(?:in|out|word)? [\"']?pass:(?!\$)([^\s\"']{4,})",
    " | ": rf"(?:echo(?: -n)?|printf(?: '?%s'?)?) {_WORD}(?=(?:\\?[\"'])? \| [^|\n]{{0,200}}"
    r"(?:--password-stdin|--with-token|sudo -S|secret (?:set|put)))",
    "machine ": r"machine \S{1,200}\s+login \S{1,200}\s+password (?![$<\[{])([^\s\"'\\]{4,})",
    " set ": rf"config(?:ure)? set (?i:\S{{0,200}}?(?:token|secret|password|_key|_auth)) {_WORD}",
    **{
        scheme: rf"{scheme} +(?![A-Za-z][a-z-]{{0,15}}(?![\w~+/=-]))([\w.~+/=-]{{8,}})"
        for scheme in ("Bearer", "bearer", "BEARER")
    },
    **{program: rf"{program}[a-z]{{0,7}}{_OPTIONS}{before}{_WORD}" for program, before in _PASSWORD_ARGUMENTS.items()},
}
_NAME_PART = rb"key|token|secret|p(?:ass|wd|at\b)|cred|headers|cookie|bearer|auth|webhook|sig|jwt|dsn|connection|sess"
_NAME_END = r"([\w-]{0,40}+)(?:\\{0,3}[\"'])?\]?([ \t]{0,8}+(?:=>|:=|[:=](?!=))[ \t]{0,8}+| {1,8}+(?!-)|>)"
_STANDS_FOR_ONE = (
    r"\$[{(]|\$[A-Z_][A-Z0-9_]{0,60}\b|\$[a-z_]{1,30}\b|%\w{1,60}%|\{|\[(?!\w)|<[\w -]{1,60}>|\[redacted]"
    r"|(?:your|YOUR)[-_][A-Za-z_-]{3,40}(?![\w-])"
    r"|(?:os\.environ|process\.env)\b|[A-Za-z_.]{1,60}\(|(?i:true|false|null|none|string|required|optional)(?!\S)"
)
_SCHEME = r"(?i:(?:basic|bearer|token|digest|negotiate|api-?key) +)"


def is_secret(name: str) -> bool:
    """Return whether a variable or setting of this name may hold a secret, or lead to one."""
    return re.search(_SECRET_NAME, _words(name)) is not None


def secret_values(env: Mapping[str, str]) -> tuple[str, ...]:
    """Return the secrets in these variables, also as JSON, a URL and base64 spell them. The longest come first."""
    return _spelt_out(tuple(env.items()))


def with_secrets(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that hold a secret. They mask the same as all of them, and sooner."""
    return {name: value for name, value in env.items() if secret_values({name: value})}


def secrets_in(text: str) -> set[str]:
    """Return the secrets that can be recognised by their shape or by the name before them."""
    return {text[start:end] for start, end in _spans(text, ())}


def secrets_of(settings: Any, name: str = "") -> Iterator[str]:
    """Yield the secrets in JSON-like settings. A table of headers counts as one name, whatever each is called."""
    if isinstance(settings, str):
        names_a_variable = re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", settings) and is_secret(settings)
        is_named = _is_value_of(name, settings) and not re.match(_STANDS_FOR_ONE, settings) and not names_a_variable
        # A helper's command shows that it prints a secret only together with its name.
        yield from [settings] if is_named else secrets_in(f'{name}": "{settings}' if "Helper" in name else settings)
    elif isinstance(settings, dict):
        for key, inner in settings.items():
            yield from secrets_of(inner, name if name.lower().endswith("headers") and not is_secret(key) else key)
    elif isinstance(settings, list):
        for before, inner in zip(["", *settings], settings, strict=False):
            yield from secrets_of(inner, before if str(before).startswith("--") else name)


def as_variables(secrets: Iterable[str], source: str) -> dict[str, str]:
    """Return other secrets as variables, under names that make `Redactor` mask them."""
    return {f"_{source}_SECRET_{number}": value for number, value in enumerate(secrets)}


class Redactor:
    """A masker of the secrets in the given variables, and of any text that looks like a secret."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._known = secret_values(env)

    def text(self, text: str) -> str:
        return _masked(text, self._known)

    def data(self, value: Any, first: Callable[[str], str] = str) -> Any:
        """Mask each string and key of JSON-like data or a struct, after passing it through `first`.

        A struct's `Literal` fields hold heeded's own words, and stay.
        """

        @lru_cache(maxsize=1 << 12)
        def text(each: str) -> str:
            return self.text(first(each))

        def walk(each: Any, name: Any = "") -> Any:
            if isinstance(each, str):
                is_named = isinstance(name, str) and re.fullmatch(r"[\w-]{3,80}", name) and _is_value_of(name, each)
                return MASK if is_named and not re.match(_STANDS_FOR_ONE, each) else text(each)
            if isinstance(each, dict):
                return {walk(key): walk(inner, key) for key, inner in each.items()}
            if isinstance(each, Struct):
                fields = _free_fields(type(each))
                return structs.replace(each, **{field: walk(getattr(each, field)) for field in fields})
            if isinstance(each, list | tuple):
                # In a list of arguments, the option before an item is its name.
                names = [name, *(one if isinstance(one, str) and one.startswith("--") else name for one in each)]
                return getattr(each, "_make", type(each))(map(walk, each, names))
            return each

        return walk(value)


def redact(text: str, env: Mapping[str, str]) -> str:
    return Redactor(env).text(text)


def redact_all(value: Any, env: Mapping[str, str], first: Callable[[str], str] = str) -> Any:
    return Redactor(env).data(value, first)


def _masked(text: str, known: Iterable[str]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in sorted(_spans(text, known)):
        if end > position:
            lines = text[max(start, position) : end].split("\n")
            masks = [MASK if line.strip() else line for line in lines]
            masks[0] = "" if pieces and start <= position else masks[0]
            pieces += [text[position:start], "\n".join(masks)]
            position = end
    return "".join([*pieces, text[position:]])


def _spans(text: str, known: Iterable[str]) -> Iterator[Span]:
    """Yield where the secrets are. All are found before masking, so that masking one cannot hide part of another."""
    if len(text) < _SHORTEST:
        return
    for value in known:
        start = text.find(value)
        while start >= 0:
            yield start, start + len(value)
            start = text.find(value, start + len(value))
    for letters, rest in _KEYS.items():
        if letters in text:
            key = f"{letters[0]}{_STARTS_A_WORD}{re.escape(letters[1:])}{rest}"
            yield from (found.span() for found in re.finditer(key, text, re.ASCII))
    for word, pattern in _IN_CONTEXT.items():
        if word in text:
            yield from (found.span(found.lastindex or 0) for found in re.finditer(pattern, text))
    yield from _assigned(text)


def _assigned(text: str) -> Iterator[Span]:
    """Yield the values in `name = value`, `"name": "value"`, `--name value`, `?name=value` and `<name>value`."""
    # One byte for each character, so that offsets hold. It is many times quicker than a search that ignores case.
    lower = text.encode("ascii", "replace").lower()
    name_end, done = re.compile(_NAME_END), 0
    for part in re.finditer(_NAME_PART, lower):
        if part.start() < done or not (after := name_end.match(text, part.end())):
            continue
        begin = max(0, part.start() - 40)
        begin += len(lower[begin : part.start()].rstrip(b"abcdefghijklmnopqrstuvwxyz0123456789_-"))
        before, name, sign = text[begin - 1 : begin], text[begin : after.end(1)], after[2].strip()
        if before == "\\":
            name = name[1:]
        if (not sign and not name.startswith("--")) or (sign == ">" and before != "<") or not is_secret(name):
            continue
        stop = {"?": "&", "&": "&"}.get(before, "<" if sign == ">" else "")
        if span := _value(text, after.end(), name, stop, sign):
            yield span
            done = span[1]


def _value(text: str, start: int, name: str, stop: str, sign: str) -> Span | None:
    opening = _match(rf"(\\{{0,3}}[\"'`])?{_SCHEME}?", text, start)
    start, quote = opening.end(), opening[1]
    if re.compile(_STANDS_FOR_ONE).match(text, start) or re.search(_OF_A_PLACE, _words(name)):
        return None
    if sign == ">" and not re.compile(r"[^<]{0,4000}+</").match(text, start):
        return None
    if quote:
        value = _match(rf"(?:(?!{re.escape(quote)})(?:\\.|[^\r\n]))*+", text, start)[0]
    elif "cookie" in name.lower() and sign == ":":
        value = _match(r"(?:[^\s\"'\\]|(?<=;) )*+", text, start)[0]
    else:
        value = _match(rf"(?:[^\s\"'`\\{stop}]|\\[^nrt\"'\s])*+", text, start)[0].rstrip(",;")
        is_prose = sign in (":", "") and re.compile(r"[A-Za-z][a-z]{0,15}[,.]? +[a-z]").match(text, start)
        if is_prose and ("passw" not in name.lower() or len(value) < _SHORTEST):
            return None
    return (start, start + len(value)) if _is_value_of(name, value) else None


def _match(pattern: str, text: str, start: int) -> re.Match[str]:
    found = re.compile(pattern).match(text, start)
    assert found, "the pattern also matches nothing"
    return found


def _is_value_of(name: str, value: str) -> bool:
    words = _words(name)
    if not is_secret(name) or re.search(_OF_A_PLACE, words):
        return False
    if re.search(_OF_COMMON_USE, words):
        if " " in value and not re.search(r"\d", value):
            return False
        return len(value) >= _PLAINLY_RANDOM or (len(value) >= _SHORTEST and re.search(r"\d", value) is not None)
    return len(value) >= (_SHORTEST_PASSWORD if re.search("pass|pwd", words) else _SHORTEST)


@lru_cache(maxsize=1 << 12)
def _words(name: str) -> str:
    return f" {' '.join(re.findall(r'[A-Z]+(?![a-z])|[A-Z]?[a-z]+', name)).lower()} "


@lru_cache(maxsize=8)
def _spelt_out(variables: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
    values: set[str] = set()
    for name, value in variables:
        inner = secrets_in(value)
        if is_secret(name) and not re.search(_OF_A_PLACE, _words(name)):
            inner |= {value.strip(), *value.splitlines()}
            # A variable can hold several: `Name: value` on each line, or `name=value` between commas.
            inner |= {part.strip() for part in re.findall(r"(?:^|[,;])[\w -]{1,60}[:=]([^,;\n]+)", value, re.M)}
        values |= inner | {each.partition(":")[2] for each in inner if f"//{each}@" in value}
    spellings = {each for value in values - _DEFAULT_PASSWORDS if len(value) >= _SHORTEST for each in _spellings(value)}
    return tuple(sorted((each for each in spellings if len(each) >= _SHORTEST), key=lambda each: (-len(each), each)))


def _spellings(value: str) -> Iterator[str]:
    import json
    from binascii import b2a_base64
    from urllib.parse import quote, quote_plus, unquote

    data = value.encode(errors="replace")
    yield from (value, unquote(value), quote(data, safe=""), quote_plus(data))
    yield from (json.dumps(value, ensure_ascii=plain)[1:-1] for plain in (True, False))
    # Within longer base64 it can start at any of three places in a group. The letters at its edges depend on more.
    for shift in range(3):
        inner = data[shift:]
        encoded = b2a_base64(inner[: len(inner) // 3 * 3], newline=False).decode()
        yield from (encoded, encoded.replace("+", "-").replace("/", "_"))


@lru_cache(maxsize=256)
def _free_fields(shape: type[Struct]) -> tuple[str, ...]:
    return tuple(field.name for field in structs.fields(shape) if not _is_vocabulary(field.type))


def _is_vocabulary(shape: Any) -> bool:
    parts = [part for part in get_args(shape) if part not in (NoneType, ...)]
    return get_origin(shape) is Literal or (bool(parts) and all(map(_is_vocabulary, parts)))


def masked_file(path: str, text: str, variables: dict[str, str]) -> str:
    """Mask a file's whole text, line for line. A settings file shows its own secrets, whether or not it is in force."""
    own: list[str] = []
    if path.endswith(SUFFIXES):
        with contextlib.suppress(SettingsError, InputError):
            plain = text.removeprefix(BOM)
            is_toml = path.endswith(".toml")
            values = parse_toml(plain) if is_toml else parse_json(plain, comments=True, trailing_commas=True)
            own = sorted(set(secrets_of(values)))[:MAX_SECRETS]
    return redact(text, variables | as_variables(own, "FILE"))
