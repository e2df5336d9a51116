"""A load case: a small tree, and what the real agent sent from it."""

from typing import Any

from msgspec import Struct, field

Content = str | dict[str, Any]


class Case(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A recorded tree. `home/` is the home folder, `etc/` lies over `/etc`, and `{root}` is the case's folder."""

    id: str = ""
    about: str = ""
    agent: str = ""
    version: str = ""
    files: dict[str, Content]
    """Text, `{"symlink": target}`, `{"base64": …}` or `{"repeat": [[text, times], …]}`."""
    git: tuple[str, ...] = ("repo",)
    cwd: str = "repo"
    env: dict[str, str] = field(default_factory=dict)
    args: tuple[str, ...] = ()
    prompt: str | None = None
    script: tuple[dict[str, Any], ...] = ()
    """The model's replies, each `{"tool": name, "input": {…}}` or `{"text": …}`."""
    probe_only: bool = False
    """Its text comes from a hook or the like, which no prediction can know. Hooks run."""
    seen: tuple[str, ...] | None
    """Every `CANARY-…` word in any request; None if the agent sent no request."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why a file, or a part of it, did not reach the model at start-up."""
