"""One settings file. A value of the wrong type makes Claude Code ignore the whole file."""

from typing import Any, Literal

from msgspec import Struct

from heeded.agents.shared.settings import Check, is_a, list_of, table_of
from heeded.system.disk import Disk
from heeded.text.lines import BOM, line_of, trim
from heeded.text.settings import SettingsError, parse_json

Source = Literal["user", "project", "local", "flag", "managed"]


class Layer(Struct, frozen=True):
    source: Source
    path: str
    """Or `<--settings>` for JSON on the command line."""
    values: dict[str, Any]
    problem: str | None = None
    line: int | None = None


def _one_of(*words: str) -> Check:
    return lambda value: value in words


def _table_with(**checks: Check) -> Check:
    return lambda value: isinstance(value, dict) and all(checks[key](value[key]) for key in checks if key in value)


def _positive_whole(value: Any) -> bool:
    return type(value) in (int, float) and value > 0 and value % 1 == 0


_MODES = ("default", "manual", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions")
_TEXT, _SWITCH, _LIST = is_a(str), is_a(bool), is_a(list)

LOAD_KEYS: dict[str, Check] = {
    **dict.fromkeys(("agent", "autoMemoryDirectory", "claudeMd", "language", "model", "outputStyle"), _TEXT),
    **dict.fromkeys(
        ("autoMemoryEnabled", "disableAllHooks", "disableBundledSkills", "includeGitInstructions"), _SWITCH
    ),
    "attribution": lambda value: _SWITCH(value) or _table_with(commit=_TEXT, pr=_TEXT)(value),
    "claudeMdExcludes": list_of(_TEXT),
    "enabledPlugins": table_of(is_a(bool, list)),
    "env": is_a(dict),
    "permissions": _table_with(
        allow=_LIST, deny=_LIST, ask=_LIST, additionalDirectories=list_of(_TEXT), defaultMode=_one_of(*_MODES)
    ),
    "pluginConfigs": table_of(_table_with(options=table_of(is_a(str, int, float, bool, list)))),
    "skillListingBudgetFraction": lambda value: type(value) in (int, float) and 0 < value <= 1,
    "skillListingMaxDescChars": _positive_whole,
    "skillOverrides": table_of(_one_of("on", "name-only", "user-invocable-only", "off")),
}
"""The keys that bear on what loads."""

_CHECKS: dict[str, Check] = {
    **LOAD_KEYS,
    **dict.fromkeys(("$schema", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "plansDirectory"), _TEXT),
    **dict.fromkeys(("gcpAuthRefresh", "otelHeadersHelper", "minimumVersion"), _TEXT),
    **dict.fromkeys(("alwaysThinkingEnabled", "enableAllProjectMcpServers", "verbose"), _SWITCH),
    **dict.fromkeys(("includeCoAuthoredBy", "respectGitignore", "spinnerTipsEnabled", "fastMode"), _SWITCH),
    **dict.fromkeys(("enabledMcpjsonServers", "disabledMcpjsonServers", "companyAnnouncements"), list_of(_TEXT)),
    "cleanupPeriodDays": _positive_whole,
    "statusLine": is_a(dict),
}


def read_layer(disk: Disk, source: Source, path: str) -> Layer | None:
    if not disk.exists(path):
        return None
    if problem := disk.problem(path):
        return Layer(source, path, {}, f"it cannot be read ({problem.replace('_', ' ')})")
    return parse_layer(source, path, disk.text(path))


def parse_layer(source: Source, path: str, text: str) -> Layer:
    try:
        values = parse_json(text.removeprefix(BOM)) if trim(text) else {}
    except SettingsError as error:
        return Layer(source, path, {}, f"it is {error}", error.line)
    if not isinstance(values, dict):
        return Layer(source, path, {}, "it is not a JSON object", 1)
    wrong = [key for key, value in values.items() if key in _CHECKS and not _CHECKS[key](value)]
    if source == "managed" or not wrong:
        return Layer(source, path, {key: value for key, value in values.items() if key not in wrong})
    return Layer(source, path, {}, f"the value of {wrong[0]} is not valid", line_of(text, f'"{wrong[0]}"'))
