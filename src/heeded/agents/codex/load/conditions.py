"""What makes one teammate's Codex load other things than another's."""

import os
from collections.abc import Iterator

from heeded.agents.codex.load.agents_md import OVERRIDE
from heeded.agents.codex.load.config import CONFIG_FILE, codex_home, with_setting
from heeded.agents.protocol import MachineCondition
from heeded.system.world import World


def conditions(world: World) -> Iterator[MachineCondition]:
    settings = world.disk.real(os.path.join(codex_home(world), CONFIG_FILE))
    for level in ("trusted", "untrusted"):
        content = with_setting(world.disk, settings, ("projects", world.root, "trust_level"), level)
        if content is not None:
            yield MachineCondition(name=level, about=f"the project is marked as {level}", files={settings: content})
    override = os.path.join(world.root, OVERRIDE)
    if not world.disk.exists(override):
        about = f"a personal {OVERRIDE} lies at the root"
        yield MachineCondition(name="local override", about=about, files={override: b"Personal notes.\n"})
