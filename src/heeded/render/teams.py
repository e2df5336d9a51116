"""What summaries and kept counts add to an audit, in sentences that the report uses too."""

from collections.abc import Iterator, Sequence

from heeded.agents import all_agents
from heeded.followed.audit.results import Session
from heeded.followed.team.merging import KEPT
from heeded.followed.team.results import LoadDifference, Team
from heeded.project.wording import counted, listed
from heeded.read.checkpoints import is_stored
from heeded.render.style import Style

_MAX_ROWS = 12


def counts_sentences(sessions: Sequence[Session]) -> Iterator[str]:
    """Yield which sessions are known by their counts alone, and which logs will go."""
    kept = sum(one.summary == KEPT for one in sessions)
    if shared := sum(one.summary is not None for one in sessions) - kept:
        yield f"{shared:,} of them come from summaries, which hold counts and no quotations."
    if kept:
        yield f"The logs of {kept:,} of them are gone. heeded kept their counts, without quotations."
    yield from retention_sentence({one.agent for one in sessions if not (one.summary or is_stored(one.path))})


def retention_sentence(agents: set[str]) -> Iterator[str]:
    specs = (each.spec for each in all_agents() if each.spec.name in agents)
    said = [
        f"{one.title} deletes its logs after {days} days ({key})"
        for one in specs
        for days, key in filter(None, [one.deletes_logs_after])
    ]
    if said:
        yield f"By default {listed(said)}. An audit that finds its own logs keeps their counts, so run one that often."


def team_text(team: Team | None, style: Style, everything: bool) -> list[str]:
    if team is None:
        return []
    lines = ["", style.paint("Team", "bold"), *style.wrap(team_sentence(team), 2)]
    for one in team.differences if everything else team.differences[:_MAX_ROWS]:
        lines += style.wrap(difference_sentence(one), 4, "  -", "warning")
    for rows in (group_rows(team), other_project_rows(team)):
        shown = rows if everything else rows[: _MAX_ROWS + 1]
        lines += ["", *(f"  {line}" for line in style.table(shown))] if rows[1:] else []
        lines += [f"  … and {len(rows) - len(shown):,} more; --all shows them"] if len(rows) > len(shown) else []
    return lines


def team_sentence(team: Team) -> str:
    machines = len({one.machine for one in team.groups})
    summaries = f"{team.summaries:,} {'summary' if team.summaries == 1 else 'summaries'}"
    if not machines:
        return f"{summaries}, with no session of this project. Run it inside a project to see that one's rules."
    said = f"{summaries}, with sessions of {counted(machines, 'machine')}."
    said += (
        f" {counted(team.repeated, 'session')} stood in several places, and each counts once." if team.repeated else ""
    )
    return (
        said if team.differences or machines == 1 else f"{said} No difference was seen in what one agent loads on them."
    )


def difference_sentence(one: LoadDifference) -> str:
    what = (
        one.path if one.instructions == one.of else f"{one.instructions:,} of the {one.of:,} instructions in {one.path}"
    )
    having, lacking = (
        f"{listed(names)} (version {listed(versions)})" if versions else listed(names)
        for names, versions in ((one.loaded_on, one.versions_with), (one.missing_on, one.versions_without))
    )
    return (
        f"{one.agent} loads {what} on {having}, but did so in none of {counted(one.sessions_without, 'session')} on "
        f"{lacking}. `heeded why {one.path}` there says why."
    )


def _kept(followed: int, violated: int) -> str:
    return f"{followed:,} of {followed + violated:,}" if followed + violated else "no verdict"


def group_rows(team: Team) -> list[list[str]]:
    """Return the heading, then the groups with most violations first."""
    rows = [["machine", "agent", "model", "sessions", "checks followed", "last"]]
    for one in sorted(team.groups, key=lambda one: -one.violated):
        agent = f"{one.agent} {one.version or ''}".strip()
        figures = [f"{one.sessions:,}", _kept(one.followed, one.violated), one.last_day or "?"]
        rows.append([one.machine, agent, one.model or "?", *figures])
    return rows


def other_project_rows(team: Team) -> list[list[str]]:
    projects = sorted(team.other_projects, key=lambda one: -one.violated)
    rows = ([one.name, f"{one.sessions:,}", _kept(one.followed, one.violated)] for one in projects)
    return [["other project", "sessions", "checks followed"], *rows]
