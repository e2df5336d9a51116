"""examples:
heeded skill make docs/release.md --when "cutting a release"
heeded skill make PLAYBOOK.md --when "choosing colours" --command "mytool playbook"
heeded skill install use-when-cutting-release          for this project's agents
heeded skill install use-when-cutting-release --user   for all your repositories

If the skill has a command, `install` offers to run it, to see that it works.
"""

import shlex
from argparse import ArgumentParser, Namespace

import heeded
from heeded.agents import get_agent
from heeded.cli import FINDINGS, FINE, options, output
from heeded.model.errors import InputError
from heeded.project.wording import listed
from heeded.render.audits import delivery_test
from heeded.render.style import masked, safe, safe_lines

_STATES = {
    "written": "Wrote {}.",
    "updated": "Updated {}.",
    "unchanged": "{} is up to date.",
    "removed": "Removed {}, which the skill has dropped.",
    "edited": "Left {} as it is, since someone has edited it. Remove it to have it written anew.",
}
_OWN_OPTIONS = {"make": ("when", "name", "command", "into"), "install": ("user", "no_probe", "yes")}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=("make", "install"))
    parser.add_argument("path", metavar="PATH", help="make: the document; install: the skill's folder or name")
    options.add_start(parser)
    options.add_setup(parser)
    options.add_dry_run(parser)
    parser.add_argument("--when", metavar="WORDS", help='make: completes "Use when …" (default: from the title)')
    parser.add_argument("--name", help="make: default: from --when")
    parser.add_argument("--command", help="make: a command that prints the document, to use instead of its path")
    parser.add_argument("--into", metavar="DIR", help="make: default: skills/ at the repository's root")
    parser.add_argument("--user", action="store_true", help="install: in your home folder, not in the project")
    parser.add_argument("--no-probe", action="store_true", help="install: predict the listing, and start no agent")
    parser.add_argument("--yes", action="store_true", help="install: run the skill's command without asking")


def run(given: Namespace) -> int:
    for action, names in _OWN_OPTIONS.items():
        if action != given.action and (stray := [name for name in names if getattr(given, name)]):
            raise InputError(f"--{stray[0].replace('_', '-')} belongs to `heeded skill {action}`")
    if given.dry_run:
        output.warn("this is a dry run: it writes nothing, and says what would be done")
    return _make(given) if given.action == "make" else _install(given)


def _make(given: Namespace) -> int:
    made = heeded.make_skill(
        given.path,
        given.folder,
        options.setup(given),
        when=given.when,
        name=given.name,
        command=given.command,
        into=given.into,
        write=not given.dry_run,
    )
    lines = [] if made.state == "edited" else [safe_lines(made.text.rstrip()), ""]
    lines.append(safe(_STATES[made.state].format(made.path)))
    if not given.when:
        lines.append("--when names the task in the words that users use, which a title may not.")
    skill = shlex.quote(made.path.rpartition("/")[0]) if given.into else made.name
    output.emit(given.format, made, [*lines, safe(f"Next: heeded skill install {skill}")])
    return FINDINGS if made.state == "edited" else FINE


def _agrees_to_run(command: str) -> bool:
    hidden = " A part of it is masked here; read it in SKILL.md first." if masked(command) != command else ""
    return output.confirmed(f"The skill's command is `{command}`.{hidden} Run it once, to see that it works?")


def _install(given: Namespace) -> int:
    done = heeded.install_skill(
        given.path,
        given.folder,
        options.setup(given),
        user=given.user,
        probe=not given.no_probe,
        run_command=given.yes or _agrees_to_run,
        write=not given.dry_run,
        announce=output.warn,
    )
    style = output.style()
    lines = [*(safe(_STATES[copy.state].format(copy.path)) for copy in done.copies), safe(done.checked), ""]
    if done.left_out:
        lines += [*style.wrap(f"Not copied, being hidden or ignored: {listed(done.left_out, 6)}."), ""]
    for one in done.listings:
        says = f"{get_agent(one.agent).spec.title} {'lists' if one.listed else 'does not list'} it ({one.evidence}"
        lines += style.wrap(f"{says}{f'; {one.note}' if one.note else ''}).", 2, "-")
    advice = f"Listed is not yet used. {delivery_test(done.document)} sets up a test of a thin skill against a pointer."
    output.emit(given.format, done, [*lines, "", *style.wrap(advice)])
    return FINDINGS if done.fails() else FINE
