"""Paths on macOS and Windows, as the agents' source or documentation gives them. No agent was run there."""

import pytest
from msgspec.structs import replace
from support import lay_out

from heeded.agents import get_agent


@pytest.mark.parametrize(
    ("name", "platform", "files", "expected"),
    [
        ("claude", "darwin", {"Library/Application Support/ClaudeCode/CLAUDE.md": "Managed.\n"}, "Managed."),
        ("claude", "win32", {"C:/Program Files/ClaudeCode/CLAUDE.md": "Managed.\n"}, "Managed."),
        ("codex", "darwin", {"etc/codex/config.toml": 'developer_instructions = "Managed."'}, "Managed."),
        (
            "codex",
            "win32",
            {"C:/ProgramData/OpenAI/Codex/config.toml": 'developer_instructions = "Managed."'},
            "Managed.",
        ),
        ("codex", "win32", {"etc/codex/managed_config.toml": 'developer_instructions = "Managed."'}, ""),
    ],
)
def test_managed_files_are_sought_where_each_system_keeps_them(tmp_path, name, platform, files, expected):
    staged = lay_out(tmp_path, name, files | {"repo/a.py": ""})
    resolution = get_agent(name).resolve(replace(staged.world, platform=platform), staged.scenario)
    assert "".join(passage.text.strip() for passage in resolution.passages) == expected
