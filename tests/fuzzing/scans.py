"""A scan of all agents gives a report or a clear error, whatever one file of the project holds."""

import contextlib
import tempfile
from functools import cache

from heeded import Setup
from heeded.agents import agent_names
from heeded.loaded.scan import report_of
from heeded.loaded.survey import survey
from heeded.model.errors import InputError
from heeded.project.setup import edited

SKILL = "---\nname: a\ndescription: Does a.\n---\nKeep at most 80 columns. See b.md.\n"
FILES = {
    "CLAUDE.md": "@AGENTS.md\nRead docs/b.md first. Keep at most 100 columns.\n",
    "AGENTS.md": "# Rules\n- Test.\n",
    ".claude/rules/a.md": "---\npaths: ['src/**']\n---\nRule.\n",
    ".claude/agents/a.md": "---\nname: a\ndescription: d\ntools: Read\nskills: [a]\nmemory: project\n---\nRole.\n",
    ".agents/skills/a/SKILL.md": SKILL,
    ".claude/skills/a/SKILL.md": SKILL,
    ".claude/settings.json": '{"claudeMdExcludes": ["**/x.md"], "permissions": {"deny": ["Read(./a)"]}, "agent": "a",'
    ' "env": {"A": "1"}, "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo a"}]}]}}',
    ".codex/config.toml": 'project_doc_max_bytes = 9\nproject_doc_fallback_filenames = ["CLAUDE.md"]\n[agents.a]\n',
    ".gemini/settings.json": '{"context": {"fileName": ["AGENTS.md"], "includeDirectories": ["${A:-.}"]}} // a',
    "opencode.json": '{"instructions": ["*.{md,txt}"], "agent": {"a": {"prompt": "{file:AGENTS.md}"}},'
    ' "permission": {"skill": {"*": "deny"}}, "default_agent": "build", "skills": {"paths": ["."]}}',
    ".opencode/agent/a.md": "---\ndescription: d\nmode: subagent\ntools: {bash: false}\n---\nRole.\n",
    ".github/copilot/settings.json": '{"disabledSkills": ["a"]}',
    "heeded.toml": 'version = 1\nignore = ["cut", {path = "*.md"}]\n[[require]]\nfile = "AGENTS.md"\n',
    ".mcp.json": '{"mcpServers": {"a": {"command": "a"}, "b": {"url": "http://127.0.0.1:1"}}}',
    ".cursor/mcp.json": '{"mcpServers": {"a": {"command": "a"},}} // a',
    ".github/hooks/a.json": '{"hooks": {"SessionStart": [{"matcher": "start.*", "hooks": [{"bash": "a"}]}]}}',
    ".opencode/opencode.json": '{"mcp": {"a": {"command": ["a"], "enabled": true}}, "plugin": ["a", ["b", {}]]}',
}
NAMES = list(FILES)


@cache
def _machine():
    folder = tempfile.TemporaryDirectory()
    setup = Setup(agents=agent_names(), env={"HOME": f"{folder.name}/home"}, system_root=folder.name)
    return folder, setup, setup.open(folder.name)


def seeds():
    for index, text in enumerate(FILES.values()):
        yield bytes([index]) + text.encode()


def check(data):
    _, setup, world = _machine()
    files = {name: FILES[name].encode() for name in NAMES[:6]} | {NAMES[sum(data[:1]) % len(NAMES)]: data[1:]}
    overlay = {f"{world.root}/{name}": content for name, content in files.items()}
    overlay[f"{world.home}/.codex/config.toml"] = f'[projects."{world.root}"]\ntrust_level = "trusted"\n'.encode()
    with contextlib.suppress(InputError):
        report = report_of(survey(edited(world, overlay), setup))
        assert len(report.records) == len(agent_names())
