"""examples:
eval "$(heeded completion bash)"     in ~/.bashrc
eval "$(heeded completion zsh)"      in ~/.zshrc, after compinit
heeded completion fish | source      in ~/.config/fish/config.fish
"""

from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Iterator
from importlib import import_module

import shtab

from heeded.agents import agent_names
from heeded.cli import COMMANDS, FINE, Parser, output

# shtab offers only commands as the first word, and `heeded FOLDER` is a scan.
_FOLDER_AS_FIRST_WORD = {
    "bash": "compopt -o default heeded",
    "zsh": "functions[_shtab_heeded_commands]+='; _files -/'",
    "fish": "complete -c heeded -n _shtab_heeded_using -F",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=tuple(_FOLDER_AS_FIRST_WORD))


def run(given: Namespace) -> int:
    root = whole_parser()
    commands = dict(parsers(root))
    # Scan is the default command, so its options also complete with no command before them.
    for action in actions(commands["scan",]):
        if action.option_strings and action.dest != "help":
            root._add_action(action)
    for parser in commands.values():
        for action in actions(parser):
            if "--agent" in action.option_strings:
                action.choices = agent_names()
            elif not action.choices and action.nargs != 0:
                vars(action)["complete"] = shtab.FILE
    output.write([shtab.complete(root, given.shell), _FOLDER_AS_FIRST_WORD[given.shell]])
    return FINE


def whole_parser() -> ArgumentParser:
    """Build one parser of all commands. A run builds only its own command's, so that it imports no other."""
    root = Parser(prog="heeded")
    commands = root.add_subparsers()
    for name, summary in COMMANDS.items():
        command = import_module(f"{__package__}.{name}")
        command.configure(commands.add_parser(name, help=summary, description=summary, epilog=command.__doc__))
    return root


def parsers(parent: ArgumentParser) -> Iterator[tuple[tuple[str, ...], ArgumentParser]]:
    """Yield each command, followed by its steps, with the words that name it."""
    for action in actions(parent):
        if not isinstance(action.choices, dict):
            continue
        for name, parser in action.choices.items():
            yield (name,), parser
            for words, step in parsers(parser):
                yield (name, *words), step


def actions(parser: ArgumentParser) -> list[Action]:
    # argparse has no public list of a parser's arguments.
    return [action for action in parser._actions if action.help != SUPPRESS]
