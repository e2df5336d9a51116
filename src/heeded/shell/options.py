"""Splitting a command's arguments into options and operands."""

from typing import NamedTuple

from heeded.shell.wrappers import Words

_COPYING = "-t --target-directory -S --suffix"
_GREP = "-e --regexp -f --file -A -B -C -m --after-context --before-context --context --max-count"
# Each program's options that take a value. One that is listed twice takes two.
_WITH_VALUES = {
    **dict.fromkeys(("cp", "mv", "ln"), _COPYING),
    **dict.fromkeys(("grep", "egrep", "fgrep"), f"{_GREP} -d -D --include --exclude --exclude-dir --exclude-from"),
    **dict.fromkeys(("head", "tail"), "-n -c --lines --bytes --pid"),
    **dict.fromkeys(("awk", "gawk"), "-F -v -f -e -i --file --source --assign --field-separator --include"),
    "install": f"{_COPYING} -m -o -g --mode --owner --group",
    "rsync": "-e -f --rsh --filter --exclude --include --exclude-from --include-from --files-from --chmod",
    "rg": f"{_GREP} -g -t -T -r -j -M -E -d --glob --iglob --type --type-not --replace --ignore-file --max-depth",
    "sed": "-e --expression -f --file -l",
    "perl": "-e -E -I -M",
    "jq": "-f --from-file --indent -L --arg --arg --argjson --argjson --slurpfile --slurpfile --rawfile --rawfile",
    "sort": "-k -t -o -S -T --key --field-separator --output",
    "cut": "-d -f -c -b --delimiter --fields",
    "diff": "-x -I -U -C -L --exclude --label",
    "bat": "-l -r -H --language --line-range --file-name",
    "less": "-p -P -x",
    "nl": "-b -s -w -n -v",
    "strings": "-n -t -e",
    "base64": "-w",
    "touch": "-r -d -t --reference --date",
    "truncate": "-s -r --size --reference",
    "shred": "-n -s",
    "mkdir": "-m --mode",
    "patch": "-p -i -d -o -r --input --directory --output",
    "curl": "-o --output -H -d -X -u -A -b -F",
    "wget": "-O --output-document -P --directory-prefix",
    "tar": "-f -C --file --directory --exclude",
    "unzip": "-d -x",
    "git commit": "-m --message -F --file -C -c -t --author --date --trailer",
    "git push": "-o --push-option --repo",
    "git checkout": "-b -B --orphan",
    "git restore": "-s --source",
    "git clean": "-e --exclude",
    "git stash": "-m --message",
    "git log": "-n -S -G --author --grep",
    "git blame": "-L",
    "git apply": "-p -C --exclude --include --directory",
}
# Options whose value, if they have one, is attached to them.
_WITH_OPTIONAL_VALUES = {"git commit": "-u -S"}
# Their options have one dash and a whole word, such as `find -delete`.
_ONE_DASH = ("find", "go", "terraform", "tofu", "java", "xcodebuild")


class Arguments(NamedTuple):
    options: dict[str, list[str]]
    """Each option, with the values that it was given. `-rf` is `-r` and `-f`."""
    operands: list[str]

    def has(self, names: str) -> bool:
        """Return whether one of the options, written with spaces between them, was given."""
        return not self.options.keys().isdisjoint(names.split())

    def values(self, names: str) -> list[str]:
        return [value for name in names.split() for value in self.options.get(name, ())]


def arguments_of(words: Words) -> Arguments:
    """Return the arguments after the program. A sub-command is the first operand."""
    with_values = (_WITH_VALUES.get(" ".join(words[:2])) or _WITH_VALUES.get(words[0], "")).split()
    attachable = [*with_values, *_WITH_OPTIONAL_VALUES.get(" ".join(words[:2]), "").split()]
    options: dict[str, list[str]] = {}
    operands: list[str] = []
    rest = iter(words[1:])
    for word in rest:
        if word == "--":
            operands += rest
        elif word == "-" or not word.startswith("-"):
            operands.append(word)
        else:
            name, attached = _last_option(word, words[0], attachable, options)
            values = [attached] if attached else [next(rest, "") for _ in range(with_values.count(name))]
            options.setdefault(name, []).extend(values)
    return Arguments(options, operands)


def _last_option(word: str, program: str, with_values: list[str], options: dict[str, list[str]]) -> tuple[str, str]:
    """Return the last option in a word, and the value attached to it. Those before it are added to `options`."""
    if word.startswith("--") or program in _ONE_DASH or word[1:].isdigit():
        name, _, value = word.partition("=")
        return name, value
    for index, letter in enumerate(word[1:-1], 2):
        # The suffix of a backup, as in `sed -i.bak`, is never a word of its own.
        if f"-{letter}" in with_values or not word[index].isalnum():
            return f"-{letter}", word[index:]
        options.setdefault(f"-{letter}", [])
    return f"-{word[-1]}", ""
