"""The paths, tasks and skills that an instruction file names."""

from heeded.text.absence import is_about_new_work, is_excused, is_placeholder
from heeded.text.references import references


def seeds():
    yield b"# A\nThese:\n- `src/a.py:3`, src/b/ and [c](mdc:c/d.ts#L1)\n- Run `/ship-it`, $ship or the `a-b` skill.\n"
    yield b"```sh\n# e.g.\ncd a && X=1 pnpm -F b run c:d | bash './e.sh' > f/g # h\nmake -C i j\n```\n"
    yield "```\na/\n├── b/  # c\n│   └── d.py\n|-- e\n```\n".encode()


def check(data):
    text = data.decode(errors="replace")
    for each in references(text)[:50]:
        written = text[each.start : each.end]
        assert written == each.target or (each.form == "tree" and f"/{each.target}".endswith(written.lstrip("/")))
        is_excused(text, each.start, each.end)
        is_about_new_work(text, each.start, each.end)
        is_placeholder(each.target)
