"""The templates, which escape all that is put into them."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from heeded.agents import agent_names, get_agent
from heeded.model.release import __version__
from heeded.project.wording import counted, listed
from heeded.render.audits import percent, unknown_calls_sentence
from heeded.render.style import masked, printable_lines


class InlineScript(NamedTuple):
    source: Markup
    digest: Markup
    """By which the page's Content-Security-Policy allows it, and no other script."""


def script(name: str) -> InlineScript:
    source = files(__package__).joinpath("templates", name).read_text(encoding="utf-8")
    return InlineScript(Markup(source), Markup(base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()))


def render(template: str, **values: object) -> str:
    # Control characters are spelt out, since those for writing direction can make text read as what it is not.
    page = printable_lines(_environment().get_template(template).render(values))
    return page.encode(errors="replace").decode()


def title(agent: str) -> str:
    return get_agent(agent).spec.title if agent in agent_names() else agent


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(masked(text)))))


def _unbolded(text: str) -> str:
    """Return prose without Markdown's marks for bold. Those in code and in patterns such as `src/**` stay."""
    return re.sub(r"`[^`]*`|(?<![\w/*])\*\*([^\s*/][^*]{0,300})\*\*", lambda found: found[1] or found[0], text)


def _masked_value(value: object) -> object:
    # Markup is what the templates have made of values, which have passed here already.
    return masked(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_masked_value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        agent=title, code=_with_code, counted=counted, listed=listed, percent=percent, number="{:,}".format
    )
    environment.filters.update(
        unknown_calls=unknown_calls_sentence, unbolded=_unbolded, numbered=lambda rows: list(enumerate(rows))
    )
    environment.globals.update(version=__version__, script=None)
    return environment
