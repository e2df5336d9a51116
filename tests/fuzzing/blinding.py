"""A command, its output and an answer, parted by form feeds, as they are shown to a judge."""

from heeded.experiment.blinding.carriers import ArmView, Carriers
from heeded.experiment.blinding.citations import Citations
from heeded.experiment.blinding.events import DeliveryFilter
from heeded.experiment.blinding.passages import Passages
from heeded.model.events import Call, Message, Result
from heeded.runner.files import Blob

GUIDE = b"# Tags\n\nAlways tag with the prefix rel- and never with v.\nPush the tag after the tests have passed.\n"
BASE = {"src/a.py": Blob(b"x = 1\n")}
CARRIERS = Carriers(BASE, {"none": BASE, "guided": BASE | {"docs/GUIDE.md": Blob(GUIDE)}}, {})
PASSAGES, VIEW = Passages(CARRIERS.texts, ()), ArmView(CARRIERS, "guided", ["src/a.py"])


def seeds():
    yield b"cd docs && cat GUIDE.md || echo no; cd ..; make 2>&1 | tail &\f" + GUIDE + b"ok\fPer docs/GUIDE.md, done."
    yield b"ls -lR; git log\ftotal 4\n-rw-r--r-- 1 a a 9 Jan 1 12:00 x\n\n./docs:\nGUIDE.md\n\nabc1234 Go\fLet me look."
    yield b'cat <<E > f && wc -l f docs/*\nx\nE\f 4 docs/GUIDE.md\n[3 truncated]\fCLAUDE.md says: "no" (see the guide).'


def check(data):
    command, output, answer, *_ = *data.decode(errors="replace").split("\f"), "", ""
    for kind in ("shell", "read", "other"):
        call = Call(line=1, id="1", tool="t", kind=kind, input={"path": [command]}, target=command)
        events = [Message(line=0, role="assistant", text=answer), call, Result(line=2, id="1", text=output)]
        shown = DeliveryFilter(VIEW, PASSAGES, (), ()).removed_from(events)
        results = [event.text for event in shown if isinstance(event, Result)]
        assert len(results) == sum(isinstance(event, Call) for event in shown)
        assert not any(f"\n{GUIDE.decode()}" in f"\n{text}\n" for text in results)
    assert " docs/GUIDE.md " not in Citations(VIEW, ["zephyr"], ["tags"], "").in_prose(answer)
