"""Lines of bash, lowered to commands and then asked all that rules ask of them."""

from heeded.shell.commands import parse
from heeded.shell.matching import changed_files, commit_message, is_opaque, matching, may_write, printed_files

PATTERNS = ["git push --force", "rm -rf", "npm run test", "*test*"]


def seeds():
    yield b"cd a && git -C b push -f origin 2>&1 | tail -1; sudo -u me env A=1 timeout 9 rm -rf c || true &"
    yield b"git commit -m \"$(cat <<'EOF'\nFix it\n\nBody\nEOF\n)\" && cat <<E >> log | tee -a x\n$(ls)\nE"
    yield b"for f in *.py; do sed -i 's/a/b/' \"$f\"; done; if x; then (eval 'sh -c \"cp a b\"'); fi"
    yield b"f() { dd of=x <<< $'a\\n'; }; case $1 in a) find . -exec rm {} \\; ;; esac; cat <(ls) `pwd` ${x:-y} $((1))"


def check(data):
    line = data.decode(errors="replace")
    for command in parse(line).commands:
        if words := matching(command, PATTERNS):
            commit_message(words, command.feed)
        is_opaque(command, PATTERNS)
        list(printed_files(command))
        list(changed_files(command))
    may_write(line)
