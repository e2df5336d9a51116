"""Codex without tools."""

_FEATURES = ("shell_tool", "unified_exec", "multi_agent", "view_image", "goals", "apps")
_SETTINGS = (
    *(f"features.{feature}=false" for feature in _FEATURES),
    "agents.enabled=false",
    'web_search="disabled"',
    # No setting removes apply_patch, so a hook refuses every call.
    'hooks.PreToolUse=[{hooks=[{type="command",command="echo No tools. >&2; exit 2"}]}]',
)

ARGS = tuple(word for setting in _SETTINGS for word in ("-c", setting))
ENV: dict[str, str] = {}
FILES = ()
