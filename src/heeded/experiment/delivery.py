"""The ways of delivering one document. All of their text is taken from it by code, so that no arm is worded better."""

import json
import re
from itertools import cycle
from pathlib import PurePosixPath

from heeded.agents.protocol import AgentSpec
from heeded.experiment.design import Delivery
from heeded.runner.specs import Source, Wording
from heeded.text.front_matter import split_header
from heeded.text.outline import blocks, prose

_LONGEST_SUMMARY = 500
_FILLER = (
    "The river bends twice before it reaches the old mill.",
    "Most of the orchard was planted in a single wet spring.",
    "A footpath runs along the ridge and down to the harbour.",
    "The library keeps its maps in shallow wooden drawers.",
    "Swifts arrive in May and have gone again by August.",
)


def source_of(path: str, text: str) -> Source:
    text = text.replace("\r\n", "\n")
    text = header.body if (header := split_header(text)) else text
    stem = PurePosixPath(path).stem
    title = found[1].strip("# ") if (found := re.search(r"(?m)^#+ +(.+)", prose(text))) else stem
    opening = _opening(text)[:_LONGEST_SUMMARY]
    name = "-".join(re.findall(r"[a-z0-9]+", stem.lower()))[:64].strip("-") or "guide"
    return Source(path=path, text=text, name=name, summary=f"{title.rstrip('.')}. {opening}".strip())


def delivered(source: Source, delivery: Delivery, wording: Wording, agent: AgentSpec) -> dict[str, str]:
    """Return the text to add to each file of the project."""
    header = f"---\nname: {source.name}\ndescription: {json.dumps(source.summary, ensure_ascii=False)}\n---\n\n"
    main, skill, pointer = agent.main_file, source.skill_file(agent), f"{source.pointer(wording)}\n"
    from_main = "../" * main.count("/") + source.path
    return {
        "none": {},
        "pointer": {main: pointer, source.path: source.text},
        "inline": {main: source.text},
        "import": {main: f"@{from_main}\n", source.path: source.text},
        "full_skill": {skill: header + source.text},
        "thin_skill": {skill: header + pointer, source.path: source.text},
        "sham": {main: _sham(len(source.text.encode()))},
    }[delivery]


def _sham(size: int) -> str:
    """Return prose that tells the model nothing, of exactly as many bytes."""
    sentences = cycle(_FILLER)
    lines = (next(sentences) for _ in range(size // min(map(len, _FILLER)) + 1))
    return "\n".join(lines)[: max(0, size - 1)] + "\n"


def _opening(text: str) -> str:
    """Return the first run of prose. An underlined title counts as its start."""
    found = [each for each in blocks(text) if each.form in ("paragraph", "item", "underlined")]
    runs_on = len(found) > 1 and found[0].form == "underlined" and found[1][:2] == ("paragraph", found[0].last + 1)
    return " ".join(each.text for each in found[: 2 if runs_on else 1])
