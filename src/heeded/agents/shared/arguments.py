"""Reading an agent's own command-line arguments."""

from collections.abc import Iterator, Sequence


def values(args: Sequence[str], *names: str, many: bool = False) -> list[str]:
    """Return an option's values, given as `--name value`, `--name=value` or `-nvalue`; with `many`, up to the next."""
    return [value for _, _, found in _occurrences(args, names, many) for value in found]


def last(args: Sequence[str], *names: str) -> str | None:
    found = values(args, *names)
    return found[-1] if found else None


def without(args: Sequence[str], *names: str, many: bool = False) -> list[str]:
    """Return the arguments without an option and its values."""
    dropped = {index for start, end, _ in _occurrences(args, names, many) for index in range(start, end)}
    return [argument for index, argument in enumerate(args) if index not in dropped]


def _occurrences(args: Sequence[str], names: Sequence[str], many: bool) -> Iterator[tuple[int, int, list[str]]]:
    index = 0
    while index < len(args) and args[index] != "--":
        start = index
        name, equals, value = args[index].partition("=")
        index += 1
        if name not in names:
            if args[start][:2] in names and not name.startswith("--"):
                yield start, index, [args[start][2:]]
            continue
        if equals:
            yield start, index, [value]
            continue
        index = min(index + 1, len(args))
        while many and index < len(args) and not args[index].startswith("-"):
            index += 1
        yield start, index, list(args[start + 1 : index])
