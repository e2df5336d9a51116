"""Repositories that are built to exhaust a scan. Each is a function that gives the files."""

MIB = 1 << 20
MAIN_FILES = ("CLAUDE.md", "AGENTS.md", "GEMINI.md")
HEADED = (
    ".claude/skills/a/SKILL.md",
    ".agents/skills/a/SKILL.md",
    ".claude/rules/a.md",
    ".claude/agents/a.md",
    ".gemini/agents/a.md",
    ".opencode/agent/a.md",
    ".github/instructions/a.instructions.md",
    ".cursor/rules/a.mdc",
)
JSON_FILES = (".claude/settings.json", ".gemini/settings.json", "opencode.json", ".github/copilot/settings.json")


def text(content):
    return dict.fromkeys(MAIN_FILES, content)


def filled(piece, size=4 * MIB - 100):
    return piece * (size // len(piece))


def numbered(template, count):
    return "".join(template.format(number) for number in range(count))


def header(yaml):
    return dict.fromkeys(HEADED, f"---\n{yaml}\n---\nBody.\n") | {"CLAUDE.md": "Hello.\n"}


def scoped(pattern):
    yaml = f'name: a\ndescription: d\npaths: "{pattern}"\napplyTo: "{pattern}"\nglobs: "{pattern}"'
    return header(yaml) | {"a" * 200: "", "a/" * 40 + "a": ""}


def alias_bomb(opening, closing):
    levels = (f"l{n}: &l{n} {opening}{', '.join([f'*l{n - 1}'] * 5)}{closing}" for n in range(1, 16))
    return "l0: &l0 {a: b}\n" + "\n".join(levels) + "\nname: *l15\ndescription: *l15"


def web(files, filler=""):
    imports = numbered("@f{}.md\n", files)
    return text(imports) | {f"f{number}.md": imports + filler for number in range(files)}


# With what heeded must say.
PAST_A_LIMIT = {
    "size": (lambda: text("word " * 2 * MIB), "8 MiB"),
    "lines": (lambda: text("- a\n" * 200_001), "200,000 lines"),
    "size in all": (
        lambda: {f"d{n}/AGENTS.md": filled("word ", 7 * MIB) for n in range(20)},
        "128 MiB in all",
    ),
    "at signs": (lambda: text(filled("@a.md ")), "10,000 @ signs"),
    "mentions": (lambda: {"GEMINI.md": numbered("a/{}.md ", 300_000)}, "first 5,000 documents"),
    "references": (lambda: {"GEMINI.md": numbered("`a/{}.py` $b ", 200_000)}, "first 5,000 paths"),
    "numbers": (lambda: text(filled("Use at most 80 columns. ")), "first 1,000 numbers"),
    "many bad files": (
        lambda: {f".claude/rules/{n}.md": f"---\npaths: '{n}{'{a,b}' * 11}'\n---\nRule.\n" for n in range(300)},
        "1,000 alternatives",
    ),
    "markup": (lambda: text("@a.md " + filled("*a* ")), "200,000 line breaks and marks"),
    "nested quotes": (lambda: text("<!-- -->\n" + filled(">")), "200,000 line breaks and marks"),
    "web of imports": (lambda: web(30), "imports multiply"),
    "web of large imports": (lambda: web(6, filled("word ", MIB)), "imports multiply"),
    "folder depth": (lambda: {"d/" * n + "AGENTS.md": "Rule.\n" for n in range(0, 400, 4)}, "100 folders deep"),
    "aliases": (lambda: header(alias_bomb("[", "]")), "65,536 characters"),
    "merge keys": (lambda: header(alias_bomb("{<<: [", "]}")), "65,536 characters"),
    "alias of itself": (lambda: header("name: &a [*a]\ndescription: *a"), "128 levels"),
    "long header": (lambda: header("a:" + " " * MIB + "b: c"), "65,536 characters"),
    "header items": (lambda: header("a: [" + "a," * 20_000 + "a]"), "2,000 lines and list items"),
    "deep header": (lambda: header("a: " + "[" * 1000), "128 levels"),
    "header brackets": (lambda: header("a: " + "[" * 30_000), "2,000 opening brackets"),
    "braces": (lambda: scoped("{a,b}" * 40), "1,000 alternatives"),
    "range": (lambda: scoped("{1..999999999999,a}{1..99999999999}{a,b}" + "{a,b}" * 12), "1,000 alternatives"),
    "long pattern": (lambda: scoped("{" * 5000 + "}" * 5000), "1,024 characters"),
    "slow pattern": (lambda: {"opencode.json": '{"instructions": ["+(a|aa|?)[!a]?"]}', "a" * 200: ""}, "on one path"),
    "large settings": (lambda: {JSON_FILES[0]: '{"a": "' + "a" * 9 * MIB + '"}'}, "8 MiB"),
    "many values": (lambda: {JSON_FILES[1]: '{"a": [' + filled("[],") + "1]}"}, "1,000,000 values"),
    "deep settings": (lambda: {JSON_FILES[2]: '{"a":' * 900 + "1" + "}" * 900}, "100 levels"),
    "very deep settings": (lambda: {JSON_FILES[3]: "[" * 400_000}, "100 levels"),
    "dotted key": (lambda: {".codex/config.toml": "a." * 200_000 + "a = 1"}, "100 levels"),
    "own dotted key": (lambda: {"heeded.toml": "[" + "a." * 200_000 + "a]"}, "100 levels"),
    "included files": (
        lambda: {"opencode.json": '{"a": "' + "{file:big.txt}" * 900 + '"}', "big.txt": "a" * 4 * MIB},
        "includes pass 8 MiB",
    ),
}

WITHIN_THE_LIMITS = {
    "one line": lambda: text(filled("word ")),
    "many lines": lambda: text(numbered("- Rule {}.\n", 199_000)),
    "copies that differ": lambda: {name: numbered("- Rule {}.\n", 99_000) + name for name in MAIN_FILES},
    "headings": lambda: text(numbered("# Title {}\n", 199_000)),
    "digits": lambda: text(filled("1")),
    "spaces": lambda: text("# a" + filled(" ") + "b\n"),
    "blank lines": lambda: text("See a.md\n" + filled(" " * 30 + "\n") + "x"),
    "backticks": lambda: text("@a.md " + "".join("`" * (n % 90 + 1) + " " for n in range(4000))),
    "fences": lambda: text("```\n" * 199_000),
    "open comments": lambda: text("<!--" * 190_000),
    "comments": lambda: text("<!-- a -->\n" * 45_000),
    "missing imports": lambda: text(numbered("@missing{}.md\n", 4900)),
    "imports in one line": lambda: text(filled("x", 3 * MIB) + numbered(" `@a{}.md`", 9900)),
    "long import": lambda: text("@" + filled("a/", 2 * MIB) + ".md"),
    "dead pointers": lambda: {"GEMINI.md": "x" * 2 * MIB + numbered(" Read a/{}.md now.", 4900), "a/b": ""},
    "fan-out": lambda: text(numbered("@d/{}.md\n", 1500)) | {f"d/{n}.md": f"Rule {n}.\n" for n in range(1500)},
    "chain": lambda: text("@0.md") | {f"{n}.md": f"@{n + 1}.md" for n in range(3000)},
    "open references": lambda: text(filled("{file:", MIB)),
    "spaces in a header": lambda: header("name: a" + " " * 60_000 + "b: c\ndescription: d"),
    "colons in a header": lambda: header("description: " + "a: " * 20_000),
    "items in a header": lambda: header("name: a\ndescription: d\n" + numbered("k{0}: [{0}]: x\n", 1900)),
    "block depth": lambda: header("a:\n" + "- " * 1500 + "b"),
    "many stars": lambda: scoped("*a" * 30 + "*[b]*"),
    "many alternatives": lambda: scoped("{a,b}" * 9 + "/*a*"),
    "open strings": lambda: dict.fromkeys(JSON_FILES, '{"/": "' + filled('\\"', 2 * MIB)),
    "variables": lambda: {JSON_FILES[1]: '{"context": {"fileName": "' + "${" * 100_000 + '"}}'},
    "dotenv": lambda: {".env": filled(" ", MIB) + "\n" + filled("a", MIB) + "\nA='" + filled("b", MIB)},
    "permissions": lambda: (
        {"opencode.json": '{"permission": {"skill": {"' + "*a" * 40 + 'b": "deny"}}}'}
        | {f".agents/skills/{'a' * 60}/SKILL.md": f"---\nname: {'a' * 60}\ndescription: d\n---\n"}
    ),
    "many ignored settings": lambda: {JSON_FILES[0]: '{"claudeMdExcludes": [' + numbered('"a{}",', 900) + '"b"]}'},
    "deep folders": lambda: {"d/" * n + "AGENTS.md": f"Rule {n}.\n" for n in range(0, 80, 2)},
    "many skills": lambda: {
        f".claude/skills/s{n}/SKILL.md": f"---\nname: s{n}\ndescription: Skill {n}.\n---\nBody.\n" for n in range(2000)
    },
    "many rules": lambda: {f".claude/rules/r{n}.md": f"---\npaths: d{n}/**\n---\nRule {n}.\n" for n in range(2000)},
}
