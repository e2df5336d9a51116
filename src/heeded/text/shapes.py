"""Turning what a user wrote into typed values, with errors that suggest the nearest known word."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from heeded.model.errors import InputError

if TYPE_CHECKING:
    from msgspec.inspect import Type

T = TypeVar("T", bound=msgspec.Struct)


def convert(data: Any, shape: type[T], source: str) -> T:
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        from msgspec.inspect import type_info

        if "unknown field" in str(error) or "enum value" in str(error):
            _check_words(data, type_info(shape), source, "")
        raise InputError(f"{source}: {str(error).replace('$.', '')}") from None


def require_known(what: str, name: str, known: Collection[str], source: str) -> None:
    if name not in known:
        from difflib import get_close_matches

        near = get_close_matches(name[:100].lower(), known, 1)
        hint = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(sorted(known))}"
        raise InputError(f"{source}: unknown {what} {name[:100]!r}; {hint}")


def _check_words(value: object, shape: "Type", source: str, key: str) -> None:
    """Raise an error for the unknown key or choice, with a suggestion from those of its own table."""
    from msgspec import inspect

    place = f"{source}: {key}" if key else source
    if isinstance(shape, inspect.UnionType):
        for each in shape.types:
            _check_words(value, each, source, key)
    elif isinstance(shape, inspect.LiteralType) and isinstance(value, str):
        require_known("value", value, [str(each) for each in shape.values], place)
    elif isinstance(shape, inspect.CollectionType) and isinstance(value, list):
        for index, item in enumerate(value):
            _check_words(item, shape.item_type, source, f"{key}[{index}]")
    elif isinstance(shape, inspect.DictType) and isinstance(value, dict):
        for name, item in value.items():
            _check_words(item, shape.value_type, source, f"{key}.{name}")
    elif isinstance(shape, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in shape.fields}
        for name, item in value.items():
            require_known("key", name, fields, place)
            _check_words(item, fields[name], source, f"{key}.{name}".lstrip("."))
