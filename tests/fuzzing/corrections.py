"""Any message of a user's is read without a crash, and gives only short quotations."""

from heeded.followed.corrections.covering import matcher
from heeded.followed.corrections.objections import objections_in
from heeded.followed.drafting.statements import Statement
from heeded.model.events import Call, Message, Result
from heeded.read.entries import Entry
from heeded.read.timeline import Timeline


def seeds():
    yield b"npm install x && git commit --amend\nNo, use pnpm, not npm. Doesn't AGENTS.md say so?"
    yield b"git push\nRebase first. Why did you edit a.ts (it is generated)? Never use `any`!"
    yield b"make e2e\n<note>pasted</note> ```log``` don't run make e2e, use `just check` instead"


def check(data):
    command, _, text = data.decode(errors="replace").partition("\n")
    edit = Call(line=1, id="1", tool="edit", kind="edit", input={}, changes=(("src/gen/a.ts", ""),))
    run = Call(line=2, id="2", tool="shell", kind="shell", input={}, target=command)
    entries = [
        Entry(edit, "log"),
        Entry(run, "log", Result(line=3, id="2", text="", refused=True, rejection=text)),
        Entry(Message(line=4, role="user", text=text), "log"),
    ]
    for objection in objections_in(Timeline(entries, "/project", "/project"), (), {}, {"agents.md"}):
        assert len(objection.quotation) <= 200 and len(objection.after) <= 100
        if objection.subject:
            matcher(objection.subject).is_in(Statement(text, 1))
