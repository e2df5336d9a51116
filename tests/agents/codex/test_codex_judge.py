import json

from support import program
from support.verdicts import RUBRIC, Planted, ScriptedJudge, by_last_word, design

from heeded.agents import get_agent
from heeded.wire.exchange import event_stream

PATCH = "*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch"


def test_codex_keeps_a_patch_tool_which_is_refused_to_a_judge(tree):
    program("codex")
    target = tree.root / "written.txt"
    script = f"text(await tools.apply_patch({json.dumps(PATCH.format(target))}))"
    call = {"type": "custom_tool_call", "id": "c", "call_id": "c", "name": "exec", "input": script}
    events = [
        {"type": "response.output_item.done", "item": call},
        {"type": "response.completed", "response": {"id": "r"}},
    ]
    with ScriptedJudge("responses") as judge:
        judge.answer = lambda text: (
            by_last_word(text) if judge.heard[1:] else event_stream((e["type"], e) for e in events)
        )
        own = f'"codex"\nversion = "{get_agent("codex").spec.versions[-1]}"\nbase_url = "{judge.url}"'
        planted = Planted(tree.with_fetched_agents(), design(rubric=RUBRIC).replace('"claude"\nmodels = ["m"]', own))
        planted.add("bare", "t1", 1, True)
        assert planted.json("judge", "--yes")["failed"] == 1
    assert "hook: No tools" in json.dumps(judge.heard[1].body["input"][-2:]) and not target.exists()
