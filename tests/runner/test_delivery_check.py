"""Whether a skill fired, and whether a document was read, going by a trial's log."""

import pytest
from support.experiments import RULE

from heeded.experiment.delivery import source_of
from heeded.model.events import Call, Injected, Result
from heeded.runner.delivery_check import DeliveryCheck
from heeded.runner.scripted_model import RequestWords
from heeded.runner.specs import ArmSkill, Guidance, Routes
from heeded.runner.trial_log import TrialLog

GUIDE = f"# Greeting\n\nHow to greet a visitor.\n\nBow first.\nThen wave with both hands.\n{RULE}.\n"
SKILL = "---\nname: {0}\ndescription: Use when greeting.\n---\n\nOpen ~/kit/BOOK.md now.\n"


def called(kind, target, text="", **result):
    return [
        Call(line=0, id="1", tool="t", kind=kind, input={}, target=target),
        Result(line=0, id="1", text=text, **result),
    ]


@pytest.mark.parametrize(
    ("events", "fired"),
    [
        (called("skill", "kit:shy"), True),
        (called("skill", "shy", error=True), False),
        (called("skill", "shy-too"), False),
        ([Injected(line=0, kind="skill", name="shy", text="")], True),
        (called("read", "/p/.agents/skills/shy/SKILL.md", "text"), True),
        (called("read", "/p/.agents/skills/not-shy/SKILL.md", "text"), False),
        (called("shell", "cd .agents/skills/shy && cat SKILL.md", SKILL.format("shy")), True),
        (called("shell", "tail -n 1 .agents/skills/shy/SKILL.md", "Open it."), True),
        (called("shell", "cat .agents/skills/shy/SKILL.md", "No such file", error=True), False),
        (called("shell", "ls .agents/skills/shy/SKILL.md", ".agents/skills/shy/SKILL.md"), False),
        (called("shell", "cat .agents/skills/eager/SKILL.md", SKILL.format("eager")), False),
        (called("search", "name", ".agents/skills/shy/SKILL.md:name: shy"), False),
    ],
)
def test_what_counts_as_fired(events, fired):
    routes = Routes(skills=(ArmSkill(path=".agents/skills/shy/SKILL.md", names=("shy",)),))
    assert DeliveryCheck(Guidance(), routes, TrialLog(events, [], "/p"), ()).fired is fired


@pytest.mark.parametrize(
    ("text", "is_read"), [(GUIDE.replace("Bow", "Nod"), True), (GUIDE.partition("Then")[0], False)]
)
def test_the_probe_and_the_run_agree_on_a_copy_that_differs(text, is_read):
    document = source_of("guide.md", GUIDE)
    happened = TrialLog([Result(line=1, id="1", text=text)], [], "/project")
    assert DeliveryCheck(Guidance(), Routes(document=document), happened, []).read is is_read
    assert RequestWords(text, [], (GUIDE,), document).holds(GUIDE) is is_read
