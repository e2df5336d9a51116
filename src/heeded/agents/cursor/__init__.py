"""Cursor. It cannot be pointed at a recorder, so all of this follows its documentation."""

from heeded.agents.protocol import AgentSpec
from heeded.agents.shared.reasons import Reason
from heeded.system.places import Places

SPEC = AgentSpec(
    name="cursor",
    title="Cursor",
    rank=6,
    versions=("documented",),
    places=Places(frozenset({".cursorrules", "AGENTS.md", "CLAUDE.md"}), frozenset({".cursor"})),
    main_file="AGENTS.md",
    signs=(".cursor", ".cursorrules", ".cursorignore"),
    skill_folder=".agents/skills",
    reasons={
        "wrong_extension": Reason("a rule's name must end in .mdc", "Rename it to {by}.", "wrong-name"),
        "manual_only": Reason("it loads only when the user names it"),
        "path_scoped": Reason("it loads once a file that its patterns match is in context"),
        "description_only": Reason("its description is offered, and the model must ask for the rest"),
        "not_an_import": Reason("{via} names it with @, and the model must choose to open it"),
        "hidden_directory": Reason("it lies in a hidden folder", "Move it out of the hidden folder.", "wrong-name"),
        "not_recognised": Reason("its documentation does not name this file"),
        "undocumented": Reason("its documentation does not say whether this loads"),
    },
)
