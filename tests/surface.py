"""What programs can rely on: public functions, the fields of every type that they reach, and the commands' options.

`python tests/surface.py` adds what is new to the stored list. It never removes anything.
"""

import ast
import inspect
import json
import typing
from functools import cache
from importlib import import_module
from pathlib import Path

import heeded
from heeded.cli.completion import actions, parsers, whole_parser

STORED = Path(__file__).parent / "stored" / "surface.json"
PUBLIC = {name: getattr(heeded, name) for name in heeded.__all__}


def stored():
    return json.loads(STORED.read_text())


def current():
    found = {f"heeded {' '.join(words)}": options(parser) for words, parser in parsers(whole_parser())}
    for name, each in PUBLIC.items():
        if inspect.isfunction(each):
            found[f"{name}()"] = [*parameters(each), *(f"gives {path}" for path in paths(hints(each)["return"]))]
        else:
            found[name] = list(fields(each))
    return {name: list(dict.fromkeys(facts)) for name, facts in found.items()}


def fields(shape, above=()):
    yield from ["fails()"] if hasattr(shape, "fails") else []
    for field in getattr(shape, "__struct_fields__", ()):
        yield field
        yield from (f"{field}.{path}" for path in paths(hints(shape)[field], (*above, shape)))


def paths(hint, above=()):
    """A type that is not exported may be renamed, so only the paths to its fields count."""
    if not inspect.isclass(hint) or typing.get_args(hint):
        for inner in typing.get_args(hint):
            yield from paths(inner, above)
    elif hint in PUBLIC.values():
        yield hint.__name__
    elif hint not in above:
        yield from fields(hint, above)


def hints(thing):
    return typing.get_type_hints(thing, localns=names_for_type_checking(thing.__module__))


@cache
def names_for_type_checking(module):
    names = {}
    for node in ast.parse(inspect.getsource(import_module(module))).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec(compile(ast.Module(node.body, []), module, "exec"), names)
    return names


def parameters(function):
    all_of_them = inspect.signature(function).parameters.values()
    facts = [f"needs {', '.join(one.name for one in all_of_them if one.default is one.empty) or 'nothing'}"]
    return facts + [
        one.name if one.kind == one.KEYWORD_ONLY else f"{n}: {one.name}" for n, one in enumerate(all_of_them)
    ]


def options(parser):
    return [name for action in actions(parser) for name in action.option_strings]


if __name__ == "__main__":
    old = stored() if STORED.exists() else {}
    both = old | {name: list(dict.fromkeys([*old.get(name, ()), *facts])) for name, facts in current().items()}
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in sorted(both.items()))
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
