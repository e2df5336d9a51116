"""Text that an agent is sent twice in every session."""

from collections import Counter
from collections.abc import Iterator

from heeded.loaded.survey import Project, View
from heeded.model.findings import Finding, Severity
from heeded.model.record import tokens
from heeded.on_disk.files import is_outside
from heeded.text.lines import distinct_lines, split, trim

_SHORTEST_LINE = 20
"""Headings, fences and rules of tables are alike in any two files."""
_LEAST_LINES = 3
_TOKENS_OF_A_NOTE, _TOKENS_OF_A_WARNING = 200, 1000


def check(project: Project) -> Iterator[Finding]:
    for view in project.checked:
        first_in: dict[str, str] = {}
        for passage in view.resolution.passages:
            if passage.name is not None or passage.step or passage.kind in ("settings", "prompt", "hook"):
                continue
            path = project.world.shown(passage.path)
            lines = {line for line in distinct_lines(passage.text) if len(line) >= _SHORTEST_LINE}
            repeated = lines & first_in.keys()
            if len(repeated) >= _LEAST_LINES and project.is_meant(path):
                origin = Counter(first_in[line] for line in sorted(repeated)).most_common(1)[0][0]
                yield from _finding(project, view, path, origin, repeated, 2 * len(repeated) > len(lines))
            first_in |= dict.fromkeys(lines - repeated, path)


def _finding(
    project: Project, view: View, path: str, origin: str, repeated: set[str], is_mostly: bool
) -> Iterator[Finding]:
    size = tokens(sum(len(line.encode(errors="replace")) + 1 for line in repeated))
    if not is_mostly and size < _TOKENS_OF_A_NOTE:
        return
    line = next((number for number, text in enumerate(split(project.text(path)), 1) if trim(text) in repeated), None)
    # One file comes twice where it is imported for another agent, which is as it should be.
    is_a_copy = path != origin and not is_outside(origin) and not is_outside(path)
    at_most: Severity = "warning" if size >= _TOKENS_OF_A_WARNING and is_a_copy else "info"
    if path == origin:
        what, fix = (
            f"{path} twice",
            "Remove one of the imports or settings that bring it, or use a link in place of the import.",
        )
    else:
        what = f"{'most' if is_mostly else 'a part'} of {path} twice, since {origin} has the same lines"
        fix = "Keep the text in one of them. For an agent that reads only the other, import or link it there."
    message = f"{{agent}} gets {what}: about {size:,} more tokens in every session."
    yield view.finding("duplicate", path, message, fix, line=line, at_most=at_most, cause=origin)
