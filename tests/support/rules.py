"""One rule, judged on one session."""

import heeded
from support.session_logs import write_log

GUIDE = "Every migration needs a rollback.\nName the ticket in its header.\n"
CONTENT = "kind = 'content_pattern'\nforbid = 'print\\('\npaths = ['*.py']"


def judged(tree, rule, *steps, **fields):
    config = f'[[rule]]\nid = "r"\nfile = "CLAUDE.md"\ntext = "keep to the rule"\n{rule}\n'
    files = {"CLAUDE.md": "Intro.\n\n- **Keep** to\n  the rule.\n", "guide.md": GUIDE, "heeded.toml": config}
    tree.write({name: text for name, text in files.items() if not (tree.repo / name).exists()})
    return (
        heeded.audit(tree.repo, tree.setup(), logs=[write_log(tree, *steps, **fields)], index=False)
        .conversations[0]
        .verdicts[0]
    )
