"""The checks that people name in plain words, such as "the linter", and the commands that are each in a project."""

import re
from typing import Literal, NamedTuple

Check = Literal["test", "lint", "format", "types", "build"]


class _Named(NamedTuple):
    words: str
    """How a sentence names it, as a noun or as a verb."""
    tasks: tuple[str, ...]
    by_file: dict[str, str]
    """The command that a file of this name stands for."""
    command: str
    """What a command's words have if it is one."""


CHECKS: dict[Check, _Named] = {
    "test": _Named(
        r"(?:(?:unit|full|entire|whole|existing|relevant|corresponding|related|affected|appropriate|most|targeted) )*"
        r"(?:test suite|tests?)",
        ("test", "tests", "test:unit", "test-unit"),
        {"Cargo.toml": "cargo test", "go.mod": "go test", "conftest.py": "pytest", "pytest.ini": "pytest"},
        r"(?:py|vi|nex)?tests?|jest|rspec",
    ),
    "lint": _Named(
        r"(?:lint(?:ers?|ing|s)?|clippy)(?: checks?)?",
        ("lint",),
        {"Cargo.toml": "cargo clippy", ".golangci.yml": "golangci-lint run", "ruff.toml": "ruff check"},
        r"(?:es|ox|golangci-|swift)?lint|clippy|rubocop|ruff check|flake8",
    ),
    "format": _Named(
        r"(?:code )?(?:format(?:ters?|ting)?|fmt)",
        ("format", "fmt"),
        {"Cargo.toml": "cargo fmt"},
        r"(?:swift)?format|(?:go|ox|rust)?fmt|gofumpt|prettier|black",
    ),
    "types": _Named(
        r"type[- ]?check(?:er|ing|s)?",
        ("typecheck", "type-check", "check-types"),
        {"tsconfig.json": "tsc", "mypy.ini": "mypy"},
        r"type-?check|check-types|tsc|mypy|pyright",
    ),
    "build": _Named(r"build", ("build",), {"Cargo.toml": "cargo build", "go.mod": "go build"}, r"build"),
}
_ONE = re.compile(r"(?:all |the |any )*(?:" + "|".join(f"({each.words})" for each in CHECKS.values()) + r")(?![\w-])")
_JOINER = re.compile(r",? (?:and|&) |, |/| \+ ")


def named_checks(text: str) -> tuple[list[Check], str]:
    """Return the checks that a text starts with, and the words after them."""
    found: list[Check] = []
    end = position = 0
    while named := _ONE.match(text, position):
        found.append(list(CHECKS)[(named.lastindex or 1) - 1])
        end = named.end()
        if not (joiner := _JOINER.match(text, end)):
            break
        position = joiner.end()
    return found, text[end:]


def is_check(command: str, check: Check) -> bool:
    """Return whether a command without options is of a kind, as `pnpm lint:fix` is a linter and `docker build` not."""
    is_other = re.match(r"docker|git|gh|cd|echo|cat|ls\b|.*\b(?:install|add|watch)\b", command)
    return not is_other and re.search(rf"(?:^|[ /])(?:{CHECKS[check].command})(?:$|[ :._-])", command) is not None
