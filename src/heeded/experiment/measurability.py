"""Comparisons of a flag that one of their arms does not have."""

from collections.abc import Iterator

from heeded.experiment.study import Study
from heeded.runner.routes import install, routes_in_layout
from heeded.runner.specs import Routes, Spec
from heeded.runner.workspace import SetupFailed, Workspace

_UNGUIDED = "An arm without guidance counts as unknown, not as no"


def unmeasurable(study: Study) -> Iterator[str]:
    """Yield an error, with its fix, for each such comparison and arm. It runs the set-up commands of their arms."""
    known: dict[tuple[str, tuple[str, ...], bool], Routes | None] = {}
    for one in (one for one in study.design.comparisons if one.outcome != "passed"):
        lacking: dict[str, Spec] = {}
        for spec in study.cells:
            cell, guidance = spec.cell, spec.guidance
            is_taken = one.takes(spec.kind, cell.task, cell.phrasing, cell.agent, cell.model)
            if not is_taken or cell.arm not in (one.baseline, one.treatment):
                continue
            key = (f"{cell.arm} {spec.layout_name}", guidance.needles, guidance.document is None)
            if key not in known:
                known[key] = _routes(study, spec)
            if (routes := known[key]) and not _has_flag(spec, routes, one.outcome):
                lacking.setdefault(cell.arm, spec)
        for arm, spec in lacking.items():
            place = f"{arm} (task {spec.cell.task}, {spec.cell.agent})"
            fix = _fix(study, spec, one.outcome)
            yield f"comparison.{one.name}: `{one.outcome}` cannot be measured in {place}. {fix}"


def _routes(study: Study, spec: Spec) -> Routes | None:
    """None if the set-up fails, which a probe or trial reports."""
    if not (spec.guidance.own and spec.guidance.own.commands):
        return routes_in_layout(spec.guidance, spec.layout.files)
    try:
        with Workspace(study.surroundings, study.env) as workspace:
            return install(workspace, spec.layout, spec.guidance)
    except SetupFailed:
        return None


def _has_flag(spec: Spec, routes: Routes, outcome: str) -> bool:
    if outcome == "fired":
        return bool(routes.skills)
    if outcome == "read":
        return bool(routes.needles or routes.document)
    return bool(spec.guidance.skill or spec.guidance.sign or routes.inline or routes.has_guidance)


def _fix(study: Study, spec: Spec, outcome: str) -> str:
    if outcome == "fired":
        return "An arm without a skill counts as unknown, not as no: compare two arms with skills, or `read`."
    if spec.guidance.own and not study.document and not study.needles:
        return "Nothing says what its guidance is: add a [document], or a [[needle]] that the arm names."
    if outcome == "read" and study.document and not study.tasks[spec.cell.task].needle:
        return (
            f"{_UNGUIDED}: put the document into the fixture, so that a model can find it there, or compare `passed`."
        )
    return f"{_UNGUIDED}: compare two arms that have the document or name the needle, or compare `passed`."
