"""What Gemini CLI loads."""

import os
from collections.abc import Sequence

from heeded.agents.gemini import SPEC
from heeded.agents.gemini.load.extensions import installed
from heeded.agents.gemini.load.imports import Importer, as_in_system_prompt
from heeded.agents.gemini.load.listing import Listings
from heeded.agents.gemini.load.not_loaded import SHARED_LIMIT, NotLoaded
from heeded.agents.gemini.load.settings import MAIN_FILE, TRUST_VARIABLE, Settings
from heeded.agents.shared import arguments
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.settings import Fault
from heeded.model.record import Kind, Load
from heeded.model.resolution import Resolution, Scenario, Step
from heeded.system.paths import ancestors, inside, join
from heeded.system.world import World
from heeded.text.lines import cut_line, line_of
from heeded.text.settings import strings

MEMORY_INDEX = "MEMORY.md"


def resolve(world: World, scenario: Scenario) -> Resolution:
    ledger = Ledger(world, SPEC, scenario)
    settings = Settings(world)
    ledger.substitutes = settings.substitutes
    simulation = Simulation(settings, ledger)
    simulation.start()
    not_loaded = simulation.not_loaded()
    if not world.loads_only:
        not_loaded.check_settings()
        not_loaded.defer_nested()
    for ledger.step, step in enumerate(scenario.steps, 1):
        simulation.take(step)
    ledger.step = 0
    not_loaded.sweep()
    return ledger.finish(mode)


def mode(world: World, loads: Sequence[Load]) -> str:
    own = [
        load for load in loads if load.status == "loaded" and load.scope in ("project", "local") and not load.trigger
    ]
    names = {os.path.basename(load.link or load.path) for load in own if load.kind == "instructions"}
    if "AGENTS.md" in names:
        return "both" if MAIN_FILE in names else "agents-md"
    if any(load.kind == "import" and os.path.basename(load.path) == "AGENTS.md" for load in own):
        return "import"
    if MAIN_FILE in names:
        return "gemini-md"
    return "custom" if names else "none"


class Simulation:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings = settings
        self._world = settings.world
        self._disk = settings.world.disk
        self._ledger = ledger
        self._names = settings.file_names()
        self._memory = settings.memory_folder()
        self._extensions = installed(settings)
        self._listings = Listings(settings, ledger, self._extensions)
        self._workspace = self._workspace_folders()
        self._taken: set[str] = set()

    def start(self) -> None:
        settings = self._settings
        self._send_system_prompt()
        active = [extension for extension in self._extensions if extension.reason is None]
        index = join(self._memory, MEMORY_INDEX)
        # A file with several names goes with the first of these four that has it.
        user = self._take([join(settings.folder, name) for name in self._names])
        extended = self._take(sorted(path for extension in active for path in extension.context_files))
        project = self._take([path for folder in self._workspace for path in self._walk(folder, folder)])
        memory = self._take([index] if self._disk.kind(index) else [join(self._memory, name) for name in self._names])
        flat = settings.get("context", "importFormat") == "flat"
        self._send(user, "instructions", flat=flat, in_system_prompt=True)
        self._send(memory, "memory", flat=flat, in_system_prompt=True)
        self._send([*extended, *sorted(project)], "instructions", flat=flat)
        self._listings.offer()
        self._check_start()

    def not_loaded(self) -> NotLoaded:
        return NotLoaded(self._settings, self._ledger, self._extensions, self._workspace, self._listings.skill_folders)

    def take(self, step: Step) -> None:
        listings = self._listings
        if step.kind in ("read", "list") or (step.kind == "write" and self._approved(step)):
            self._visit(step)
        elif step.kind == "skill" and step.target in listings.skills and self._approved(step):
            skill = listings.skills[step.target]
            self._ledger.send_body(skill.path, "skill", skill.header.body)
        elif step.kind == "subagent" and step.target in listings.subagents:
            subagent = listings.subagents[step.target]
            self._ledger.send_body(subagent.path, "subagent", subagent.header.body)

    def _check_start(self) -> None:
        settings, ledger = self._settings, self._ledger
        given = settings.get("context", "fileName")
        source = settings.source("context", "fileName")
        if source and given and strings(given) != (given if isinstance(given, list) else [given]):
            cause = f"context.fileName in {self._world.shown(source.path)} must be a name or a list of names"
            settings.fault(source, "fileName", cause)
        for fault in settings.faults:
            ledger.halt(fault.path, fault.line, f"{fault.cause}.", fault.fix)
        if settings.trust == "refused":
            fix = f"Trust the folder in {SPEC.title}, or set {TRUST_VARIABLE}=true."
            ledger.halt(settings.trust_file, None, "the folder is not trusted.", fix, "untrusted_folder")
        elif settings.trust == "undecided":
            ledger.note(f"This is what {SPEC.title} loads once you trust the folder; until then a headless run stops.")

    def _workspace_folders(self) -> list[str]:
        settings = self._settings
        named = [(folder, layer.path) for folder, layer in settings.gathered("context", "includeDirectories")]
        named += [(folder, "<--include-directories>") for folder in settings.listed_arguments("--include-directories")]
        from_editor = settings.env.get("GEMINI_CLI_IDE_WORKSPACE_PATH", "").split(os.pathsep)
        named += [(folder, "<GEMINI_CLI_IDE_WORKSPACE_PATH>") for folder in from_editor if folder.strip()]
        folders = [self._world.cwd]
        for folder, source in named:
            if self._disk.is_folder(path := settings.absolute(folder)):
                folders.append(self._disk.real(path))
            else:
                line = None if source.startswith("<") else line_of(self._disk.text_or_empty(source), folder)
                settings.faults.append(
                    Fault(source, line, f"{self._world.shown(path)}, a folder to include, is missing")
                )
        return folders

    def _walk(self, start: str, workspace: str) -> list[str]:
        """Return the possible context files, outermost first. The user's own folder ends a walk."""
        folders = ancestors(start, self._settings.boundary(workspace))
        if self._settings.folder in folders:
            del folders[folders.index(self._settings.folder) :]
        return [join(folder, name) for folder in reversed(folders) for name in self._names]

    def _take(self, paths: Sequence[str]) -> list[str]:
        """Return the paths that exist and are not yet loaded under any name, and mark them as loaded."""
        fresh = []
        for path in paths:
            if self._disk.exists(path) and self._disk.real(path) not in self._taken and not self._disk.is_folder(path):
                self._taken.add(self._disk.real(path))
                fresh.append(path)
        return fresh

    def _send(self, paths: Sequence[str], kind: Kind, *, flat: bool = False, in_system_prompt: bool = False) -> None:
        for path in paths:
            root = self._settings.boundary(os.path.dirname(path))
            Importer(self._world, self._ledger, root, flat=flat, in_system_prompt=in_system_prompt).send(path, kind)

    def _send_system_prompt(self) -> None:
        path = self._settings.system_prompt()
        if path is None:
            return
        text = self._ledger.text_of(path, "instructions")
        if text is None:
            cause = "GEMINI_SYSTEM_MD names a file that cannot be read"
            self._settings.faults.append(Fault(self._settings.env_file or "<GEMINI_SYSTEM_MD>", None, cause))
        else:
            self._ledger.send_body(path, "instructions", as_in_system_prompt(text))

    def _approved(self, step: Step) -> bool:
        """Return whether a step may run. A recorded call ran headless, where what needs approval is refused."""
        args = self._world.args
        approval = "yolo" if {"-y", "--yolo"} & set(args) else arguments.last(args, "--approval-mode")
        approval = approval or self._settings.get("general", "defaultApprovalMode")
        allowed = self._settings.listed_arguments("--allowed-tools") or strings(self._settings.get("tools", "allowed"))
        if step.call is None or step.call.name in allowed:
            return True
        return bool(approval == "yolo" or (approval == "auto_edit" and step.kind == "write"))

    def _visit(self, step: Step) -> None:
        from heeded.agents.gemini.load.nested import cut_context, succeeds
        from heeded.agents.gemini.load.wrapping import unwrap

        target = self._disk.real(step.target)
        workspace = max((folder for folder in self._workspace if inside(target, folder)), key=len, default=None)
        if workspace is None or not succeeds(self._settings, step, workspace):
            return
        paths = self._take(self._walk(target if step.kind == "list" else os.path.dirname(target), workspace))
        kept = cut_context(self._settings, step, paths)
        if kept is None:
            self._send(paths, "instructions")
            return
        for path, text, via in unwrap(self._disk, kept):
            cut = cut_line(self._disk.text_or_empty(path), text) is not None
            self._ledger.send(
                path, "import" if via else "instructions", text, cut=cut, via=via, detail=SHARED_LIMIT if cut else None
            )
