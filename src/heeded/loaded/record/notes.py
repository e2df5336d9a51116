"""What a record says about its run, in a form that gives nothing private away."""

import hashlib
import os
import time

from heeded.model.record import RunNotes
from heeded.system import git
from heeded.system.world import World

TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_ID_LENGTH = 10


def run_id(session: str) -> str:
    """A session's own id can resume it, so records carry a hash of it."""
    return hashlib.sha256(session.encode(errors="replace")).hexdigest()[:_ID_LENGTH]


def brief_hash(first_message: str) -> str:
    return f"sha256:{hashlib.sha256(first_message.strip().encode(errors='replace')).hexdigest()[:16]}"


def notes_at_start(world: World, session: str) -> RunNotes:
    head = git.start(world.root, world.env, "rev-parse", "HEAD")
    is_safe = not git.own_programs(world.root, world.env)
    asked = git.start(world.root, world.env, "status", "--porcelain", "--ignore-submodules=dirty") if is_safe else None
    commit, status = git.output(head), git.output(asked)
    return RunNotes(
        id=run_id(session),
        started=time.strftime(TIME_FORMAT, time.gmtime()),
        project=os.path.basename(world.root) if world.root != world.home else "~",
        commit=commit.decode().strip() if commit else None,
        dirty=None if status is None else bool(status),
    )
