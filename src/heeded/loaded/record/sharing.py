"""What a record loses before it is stored or pasted: untelling files, home paths and secrets."""

import re
from typing import cast

from msgspec.structs import replace

from heeded.agents import meaning
from heeded.model.record import LoadRecord
from heeded.system.world import World
from heeded.text.secrets import redact_all

FOREIGN = ("unknown_name", "link_only", "not_imported")
"""The reasons of another agent's files, and of documents that are only pointed to."""
OUT_OF_REACH = ("outside_walk", "nested_not_loaded", "nested_on_demand")
"""The reasons of files far from the start folder."""


def shareable(record: LoadRecord, world: World) -> LoadRecord:
    telling = (load for load in record.loads if load.reached or meaning(load.reason) not in (*FOREIGN, *OUT_OF_REACH))
    kept = replace(record, loads=tuple(telling))
    if len(world.home) <= 1:
        return cast(LoadRecord, redact_all(kept, world.to_mask))
    home = re.compile(rf"(?<![\w.-]){re.escape(world.home)}(?![\w-]|\.\w)")
    # An agent may also name a folder after the project's path, with dashes for the slashes.
    dashed = re.compile(rf"(?<![\w-]){re.sub(r'[^A-Za-z0-9]', '-', world.home)}(?![A-Za-z0-9])")
    return cast(LoadRecord, redact_all(kept, world.to_mask, lambda text: dashed.sub("HOME", home.sub("~", text))))
