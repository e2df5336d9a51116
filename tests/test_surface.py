"""A program written against one release works with every later one."""

import inspect
import re
from pathlib import Path

import surface


def lacking(wanted, found):
    return [f"{name} {fact}" for name, facts in wanted.items() for fact in facts if fact not in found.get(name, ())]


def test_nothing_public_has_gone():
    now = surface.current()
    assert [*(surface.stored().keys() - now.keys()), *lacking(surface.stored(), now)] == []


def test_what_is_new_is_on_record():
    assert lacking(surface.current(), surface.stored()) == [], "If it is meant to last, run `python tests/surface.py`."


def test_every_public_name_is_documented():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
    assert [name for name in surface.PUBLIC if not re.search(rf"\b{name}\b", page)] == []


def test_every_public_function_says_what_it_does():
    assert [name for name, each in surface.PUBLIC.items() if inspect.isfunction(each) and not each.__doc__] == []
