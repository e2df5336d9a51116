"""The ordinary ways to type a command, for guards that compare text and for trying guards."""

from heeded.shell.matching import same_flags
from heeded.shell.options import arguments_of
from heeded.shell.wrappers import Words


def spellings(words: Words) -> list[Words]:
    """Return the command as written, and with its options spelt and ordered otherwise."""
    head, options = _split(words)
    flags = list(arguments_of(words).options)
    same = {flag: each for each in same_flags(words) for flag in each}
    found = [options]
    if options and len(flags) == 1 and "=" not in options[0]:
        found += [(flag,) for flag in same.get(flags[0], ())]
    elif options and all(flag in same or len(flag) == len("-x") for flag in flags):
        short = [min(same.get(flag, [flag]), key=len) for flag in flags]
        for order in (short, short[::-1]):
            found += [("-" + "".join(flag[1:] for flag in order),), tuple(order)]
        found.append(tuple(same.get(flag, [flag])[0] for flag in flags))
    return [(*head, *each) for each in dict.fromkeys(found)]


def movable_option(words: Words) -> tuple[Words, list[str]]:
    """Return the words before a command's one option, and its spellings: it may also follow other arguments.

    The list is empty if the command is not of that form. `+*` stands for the argument by which git forces a push.
    """
    head, options = _split(words)
    if not options or len(arguments_of(words).options) != 1:
        return words, []
    found = [each[-1] for each in spellings(words)]
    return head, [*found, "+*"] if head == ("git", "push") and "--force" in found else found


def _split(words: Words) -> tuple[Words, Words]:
    """Return the command, and the options that end it. None count if an operand follows one."""
    first = next((index for index, word in enumerate(words) if index and word.startswith("-")), len(words))
    only_options = all(word.startswith("-") and word.strip("-") for word in words[first:])
    return (words[:first], words[first:]) if only_options else (words, ())
