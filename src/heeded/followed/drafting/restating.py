"""Many wordings of one duty as one: "never commit without testing" is "run the tests before commit"."""

import re
from typing import Literal

from heeded.followed.drafting.checks import named_checks

Force = Literal["ban", "duty", "plain", "ask"]
"""`plain` is an order with no word of insistence, or a fact. `ask` is what needs the user's word first."""

_ACT = r"(?:commit|push|(?:open|create|submit) (?:an? )?(?:prs?|pull requests?))"
_ACTS = rf"(?P<act>{_ACT}(?:(?:,? or |, |/){_ACT})*)(?: (?:any |your )?(?:code|changes|anything))?"
_WORK = r"(?:all |the |your |any |new )*(?:code|changes?|work|everything|commits?|prs?|pull requests?)"
_TIME = r"(?:before|prior to|after|when|whenever|once)\b"
_CHECKING = r"verify|validate|check|type-?check|format|lint|test|(?:re)?build|compile|(?:re)?generate"
_OF_BANS = tuple(
    map(
        re.compile,
        (
            rf"{_ACTS} (?:without|before) (?:first )?(?:running|passing) (?P<what>.+?)(?: first)?",
            rf"{_ACTS} (?:that|which) (?:fails?|breaks?|(?:does|do|has|have)(?: not|n't) pass(?:ed)?) (?P<what>.+)",
            rf"{_ACTS} (?:if|when|while) (?P<what>.+?) (?:(?:is|are) (?:failing|red|broken)|fails?)",
            rf"{_ACTS} (?:unless|until) (?P<what>.+?) (?:pass(?:es)?|(?:is|are) (?:passing|green))",
            rf"{_ACTS} with (?:failing|broken) (?P<what>.+)",
            rf"skip (?:running )?(?P<what>.+? {_TIME}.*)",
        ),
    )
)
_OF_ORDERS = tuple(
    map(
        re.compile,
        (
            rf"{_WORK} (?:must|should|has to|have to|needs? to) pass (?P<what>.+ {_TIME}.*)",
            rf"(?:{_CHECKING})(?: [\w'-]+){{0,3}}? (?:with|using|via|by running) (?P<what>§.*)",
        ),
    )
)
_MUST_PASS = re.compile(r"(?:all |the |your |any |new )*(?:code|changes|type hints) must pass (§[§\d, and]*)")
_ITS_OBJECT = re.compile(rf"^ {_WORK}\b")


def restated(force: Force, text: str) -> tuple[Force, str]:
    """Return a clause as an order to run something, if that is what it asks. Any other stays as it is."""
    for pattern in _OF_BANS if force == "ban" else _OF_ORDERS if force != "ask" else ():
        if found := pattern.fullmatch(text):
            act = found.groupdict().get("act")
            return "duty" if force == "ban" else force, f"run {found['what']}{f' before {act}' if act else ''}"
    if force in ("duty", "plain"):
        if found := _MUST_PASS.fullmatch(text):
            return "duty", f"run {found[1]} after changing code"
        # "Lint and test your changes before pushing".
        checks, rest = named_checks(text)
        if checks and re.match(rf" {_TIME}", time := _ITS_OBJECT.sub("", rest)) and not text.startswith("tests"):
            return force, f"run {text.removesuffix(rest)}{time}"
    return force, text
