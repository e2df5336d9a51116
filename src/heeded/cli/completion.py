"""examples:
eval "$(heeded completion bash)"     in ~/.bashrc
eval "$(heeded completion zsh)"      in ~/.zshrc, after compinit
heeded completion fish | source      in ~/.config/fish/config.fish
"""

import contextlib
import shlex
from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from importlib import import_module

from heeded.agents import agent_names
from heeded.cli import COMMANDS, FINE, Parser, output
from heeded.model.errors import InputError

# With no match, the shell completes file names.
_BASH = """_heeded() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD-1]}} options= words= typed=
  (( COMP_CWORD > 1 )) && typed=${{COMP_WORDS[1]}}
  (( COMP_CWORD > 2 )) && typed="$typed ${{COMP_WORDS[2]}}"
  case "$typed " in
{branches}
  esac
  (( COMP_CWORD == 1 )) && words={commands}
  [[ $word == -* ]] && words=$options
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _heeded heeded"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(given: Namespace) -> int:
    start = ["autoload -U +X bashcompinit && bashcompinit"] if given.shell == "zsh" else []
    output.write(_fish() if given.shell == "fish" else [*start, _bash()])
    return FINE


def parser_of(name: str) -> ArgumentParser:
    command = import_module(f"{__package__}.{name}")
    parser = Parser(prog=f"heeded {name}", description=COMMANDS[name], epilog=command.__doc__)
    command.configure(parser)
    return parser


def parsers() -> Iterator[tuple[tuple[str, ...], ArgumentParser]]:
    """Each command, followed by its steps, with the words that name it."""
    for name in COMMANDS:
        parser = parser_of(name)
        yield (name,), parser
        for action in actions(parser):
            for step, own in action.choices.items() if isinstance(action.choices, dict) else ():
                if isinstance(own, ArgumentParser):
                    # A step may add its options only once it parses.
                    with contextlib.suppress(InputError):
                        own.parse_known_args([])
                    yield (name, step), own


def actions(parser: ArgumentParser) -> list[Action]:
    # argparse has no public list of a parser's arguments.
    return [action for action in parser._actions if action.help != SUPPRESS]


def _values(action: Action) -> Sequence[str]:
    return agent_names() if "--agent" in action.option_strings else [*map(str, action.choices or ())]


def _first_words(parser: ArgumentParser) -> Sequence[str]:
    return next((_values(action) for action in actions(parser) if not action.option_strings), ())


def _words(words: Sequence[str]) -> str:
    return shlex.quote(" ".join(words))


def _bash() -> str:
    branches = []
    # Steps come before their commands, and scan, the default, comes last.
    for names, parser in sorted(parsers(), key=lambda pair: (-len(pair[0]), pair[0] == ("scan",))):
        named = [action for action in actions(parser) if action.option_strings]
        values = [f"{'|'.join(one.option_strings)}) words={_words(_values(one))};;" for one in named if _values(one)]
        values += [f"{names[-1]}) words={_words(first)};;"] if (first := _first_words(parser)) else []
        pattern = "*" if names == ("scan",) else f"{_words([*names, ''])}*"
        options = _words([flag for action in named for flag in action.option_strings if flag.startswith("--")])
        branches.append(f"    {pattern}) options={options}; case $before in {' '.join(values)} esac;;")
    return _BASH.format(branches="\n".join(branches), commands=_words([*COMMANDS]))


def _fish() -> Iterator[str]:
    for name, summary in COMMANDS.items():
        yield f"complete -c heeded -n __fish_use_subcommand -a {name} -d {shlex.quote(summary)}"
    for names, parser in parsers():
        seen = "; and ".join(f"__fish_seen_subcommand_from {name}" for name in names)
        if first := _first_words(parser):
            unseen = f"{seen}; and not __fish_seen_subcommand_from {' '.join(first)}"
            yield f"complete -c heeded -n {shlex.quote(unseen)} -f -a {_words(first)}"
        condition = shlex.quote(f"{seen}; or __fish_use_subcommand" if names == ("scan",) else seen)
        for action in actions(parser):
            if flags := " ".join(f"-l {flag[2:]}" for flag in action.option_strings if flag.startswith("--")):
                value = f" -x -a {_words(_values(action))}" if _values(action) else "" if action.nargs == 0 else " -r"
                yield f"complete -c heeded -n {condition} {flags}{value} -d {shlex.quote(action.help or '')}"
