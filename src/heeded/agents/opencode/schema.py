"""The shapes that OpenCode insists on before it starts. Unknown keys pass; so do the many that are not listed here."""

import re
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from heeded.agents.opencode.config import is_url

_Action = Literal["ask", "allow", "deny"]
_Permission = _Action | dict[str, _Action | dict[str, _Action]]
_Colour = Annotated[str, Meta(pattern=r"^(#[0-9a-fA-F]{6}|primary|secondary|accent|success|warning|error|info)$")]
# Other agents' files have these keys too, in another form.
_WANTED = {"tools": "a table such as {read: true}", "color": 'a code such as "#3366ff"', "instructions": "a list"}
_NEWER_AGENT_KEYS = {"system": "prompt", "disabled": "disable", "description": "description", "mode": "mode"}


class SchemaFault(NamedTuple):
    key: str
    cause: str


class _AgentShape(Struct):
    model: str = ""
    prompt: str = ""
    description: str = ""
    mode: Literal["subagent", "primary", "all"] = "all"
    temperature: float = 0
    steps: Annotated[int, Meta(gt=0)] = 1
    disable: bool = False
    hidden: bool = False
    color: _Colour = "primary"
    tools: dict[str, bool] = {}
    permission: _Permission = {}


class _CommandShape(Struct):
    description: str = ""
    agent: str = ""
    model: str = ""
    subtask: bool = False


class _SkillsShape(Struct):
    paths: list[str] = []
    urls: list[str] = []


class _ConfigShape(Struct):
    instructions: list[str] = []
    skills: _SkillsShape | msgspec.UnsetType = msgspec.UNSET
    permission: _Permission = {}
    tools: dict[str, bool] = {}
    agent: dict[str, _AgentShape] = {}
    mode: dict[str, _AgentShape] = {}
    default_agent: str = ""
    mcp: dict[str, Any] = {}
    provider: dict[str, dict[str, Any]] = {}
    plugin: list[Any] = []


def config_fault(values: Any) -> SchemaFault | None:
    if isinstance(values, dict) and "permissions" in values:
        return SchemaFault("permissions", "written for a later version: it has permissions in place of permission")
    return _fault(values, _ConfigShape)


def header_fault(kind: str, fields: Any) -> SchemaFault | None:
    return _fault(fields, _CommandShape if kind == "command" else _AgentShape)


def in_usual_form(values: Any) -> Any:
    """Turn the spellings of the next major version, and the short one for permissions, into the usual ones."""
    if not isinstance(values, dict):
        return values
    values = dict(values)
    if isinstance(skills := values.get("skills"), list):
        urls = [entry for entry in skills if is_url(str(entry))]
        values["skills"] = {"paths": [entry for entry in skills if entry not in urls], "urls": urls}
    if isinstance(newer := values.pop("agents", None), dict) and isinstance(values.get("agent", {}), dict):
        values["agent"] = dict(values.get("agent", {}))
        for name, fields in newer.items():
            if isinstance(fields, dict):
                renamed = {usual: fields[key] for key, usual in _NEWER_AGENT_KEYS.items() if key in fields}
                values["agent"].setdefault(name, renamed)
    if isinstance(values.get("permission"), str):
        values["permission"] = {"*": values["permission"]}
    return values


def _fault(values: Any, shape: type[Struct]) -> SchemaFault | None:
    """Name every wrong key, since a file made for another agent has several and each stops the start."""
    if not isinstance(values, dict):
        return SchemaFault("", "not a table of settings")
    wrong = [keys for key, value in values.items() if (keys := _wrong_place(key, value, shape))]
    causes = []
    for keys in wrong:
        wanted = f", where it takes {_WANTED[keys[-1]]}" if keys[-1] in _WANTED else ""
        causes.append(f"{'.'.join(keys)} has a value of the wrong kind{wanted}")
    return SchemaFault(wrong[0][-1], f"not valid: {'; '.join(causes)}") if wrong else None


def _wrong_place(key: str, value: Any, shape: type[Struct]) -> list[str]:
    try:
        msgspec.convert({key: value}, shape)
    except msgspec.ValidationError as error:
        # The library's own message may quote the value.
        return re.findall(r"\.(\w+)", str(error).rpartition("`$")[2]) or [str(key)]
    return []
