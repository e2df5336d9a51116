"""Why a file, or a part of it, does not reach the model at start-up: the codes that agents share."""

from msgspec import Struct


class Reason(Struct, frozen=True):
    """What a reason code means, and how to fix it.

    `says` completes "AGENT does not load PATH: …". Both texts may use {agent}, {path}, {by} and {via}.
    """

    says: str
    fix: str = ""
    check: str | None = None
    """The finding that it raises; None where it is by design or the user's explicit choice."""
    is_switch: bool = False
    """A setting, variable or argument keeps out a file that would load without it. The table shows such a file."""
    means: str | None = None
    """For an agent's own code: the shared code that has the same meaning."""
    is_vague: bool = False
    """It has several causes, so a load's detail is said in the place of `says`."""


class Skip(Struct, frozen=True):
    """Why a file is skipped: a reason's code, the file, setting or variable behind it, and its own sentences."""

    reason: str
    by: str | None = None
    detail: str | None = None
    fix: str | None = None


OVER_LIMIT = ("over_limit", "depends_on_unread")
"""The reasons of the loads that are unknown because of one of heeded's own limits."""

REASONS = {
    # By design
    "nested_on_demand": Reason("it loads once the agent works on a file in its folder"),
    "paths_on_demand": Reason("it loads once the agent works on a file that its patterns match"),
    "skill_body_on_demand": Reason("it is listed, and its body loads when the skill is used"),
    "subagent_body_on_demand": Reason("it is listed, and its body goes to the subagent alone"),
    "memory_on_demand": Reason("the model must choose to open it"),
    "link_only": Reason("{via} points to it, and the model must choose to open it"),
    "nested_not_loaded": Reason("it loads only when the agent is started in its folder or below"),
    "outside_walk": Reason("its folder is not among those searched from the start folder"),
    "unknown_name": Reason("it does not look for this name in this place"),
    "empty": Reason("it holds no text"),
    "duplicate": Reason("the same text is sent from {by}"),
    "html_comment": Reason("HTML comments are stripped"),
    "front_matter": Reason("front matter is stripped"),
    "settings_not_sent": Reason("settings are not sent, apart from a few values"),
    "not_imported": Reason("no import that works leads to it"),
    "import_in_code": Reason("{via} names it inside code, where @ is not an import"),
    "import_in_comment": Reason("{via} names it inside a comment"),
    # The user's choice
    "excluded": Reason("{by} excludes it", is_switch=True),
    "disabled_by_env": Reason("{by} turns it off", is_switch=True),
    "disabled_by_flag": Reason("{by} turns it off", is_switch=True),
    "setting_source_off": Reason("{by} turns its source off", is_switch=True),
    "config_dir_moved": Reason("{by} moves the configuration folder elsewhere", is_switch=True),
    "config_overridden": Reason("{by} overrides its setting", is_switch=True),
    "skill_override": Reason("{by} hides the skill or its description", is_switch=True),
    "model_invocation_disabled": Reason("it is marked for use by name only"),
    # Losses
    "truncated": Reason("it is over a size limit", "Shorten it, or move detail to a file of its own.", "cut"),
    "too_large": Reason("it is too large", "Split it into smaller files.", "cut"),
    "skill_listing_budget": Reason(
        "the skill listing is over its budget", "Shorten the descriptions, or remove unused skills.", "skill-listing"
    ),
    "wrong_case": Reason("the letter case of its name is wrong", "Rename it to {by}.", "wrong-name"),
    "skill_layout": Reason(
        "it is not laid out as a skill", "Make it NAME/SKILL.md in the skills folder.", "wrong-name", is_vague=True
    ),
    "shadowed_by_same_name": Reason("{by} has the same name and wins", "Rename one of the two.", "shadowed"),
    "shadowed_by_name": Reason("{by} takes its place", "Move its text into {by}.", "shadowed"),
    "invalid_front_matter": Reason(
        "its front matter cannot be used",
        "Start the file with a --- block that has a name and a quoted description.",
        "front-matter",
        is_vague=True,
    ),
    "import_too_deep": Reason("it is too many imports away", "Import it from a file nearer the top.", "import-lost"),
    "import_not_parsed": Reason(
        "the @ that names it in {via} is not read as an import",
        "Put the import on a line of its own, as @./path.",
        "import-lost",
        is_vague=True,
    ),
    "import_outside_root": Reason(
        "{via} imports it from outside the project", "Move it into the project.", "import-lost"
    ),
    "imports_unsupported": Reason(
        "{via} names it with @, which is plain text to this agent",
        "Move the text into {via}, or say there when to read it.",
        "import-lost",
    ),
    "encoding": Reason("it is not UTF-8 text, so it arrives garbled", "Save it as UTF-8.", "unreadable"),
    "stray_bytes": Reason(
        "it has a byte that is not UTF-8, which arrives as U+FFFD", "Type the character again.", "unreadable"
    ),
    "not_utf8": Reason("it is not UTF-8 text", "Save it as UTF-8.", "unreadable"),
    "broken_symlink": Reason(
        "it is a link to nothing", "Point the link at a file, or remove it.", "unreadable", is_vague=True
    ),
    "link_loop": Reason("it is a link that leads back to itself", "Point the link at a file.", "unreadable"),
    "not_a_file": Reason("it is a pipe, a device or a folder", "Replace it with a regular file.", "unreadable"),
    "unreadable": Reason("it may not be read", "Give yourself permission to read it.", "unreadable"),
    "config_error": Reason("the agent stops before its first request", is_switch=True),
    "no_description": Reason("it is listed by name alone", "Give each skill a name that says when to use it."),
    # Past heeded's own limits
    "over_limit": Reason("it is past one of heeded's limits", "Make it smaller or simpler, or split it.", "over-limit"),
    "depends_on_unread": Reason("that depends on {by}, which is past one of heeded's limits"),
    # Probes
    "not_sent": Reason("it was predicted to load, and the agent did not send it"),
    "not_probed": Reason("a probe cannot show whether it loads"),
    "sent_unnamed": Reason("its text is in the request, though not where the agent puts such a file"),
    "not_in_subagent": Reason("the subagent is not given it"),
    "identical_text": Reason("its text was sent without a name, and {by} holds the same"),
}
