"""Sessions in which a user corrects the agent."""

import heeded
from support.session_logs import call, reply, user, write_log

TASK = user("Add the export button.")
_NOTICE = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, the "
    "new_string was NOT written to the file). "
)


def rejected(given, reason=""):
    """A call that the user turned down: a command, or an edit's arguments."""
    end = f"To tell you how to proceed, the user said:\n{reason}" if reason else "STOP what you are doing and wait."
    tool, given = ("Bash", {"command": given}) if isinstance(given, str) else ("Edit", given)
    return call(tool, given, _NOTICE + end, error=True)


def told(done, words):
    """A finished turn, and the user's answer to it."""
    return [*done, *reply(), *user(words)]


def write_sessions(tree, *sessions):
    for day, steps in enumerate(sessions, 1):
        write_log(tree, TASK, steps, reply(), day=f"2099-01-{day:02}")


def corrections(tree, index=False):
    return heeded.audit(tree.repo, tree.setup(), index=index).corrections
