"""What each arm puts into a project, its installer's files included."""

from heeded.experiment.design import Task
from heeded.experiment.study import Study
from heeded.model.errors import MeasureError
from heeded.runner.files import PROSE, Blob, Files, entries, is_instruction_file, read_file
from heeded.runner.specs import Layout
from heeded.runner.workspace import SetupFailed, Workspace

_LONGEST_DOCUMENT = 4 << 20
_UNREAD = Blob(b"\0")


def projects(study: Study, task: Task, agent: str) -> tuple[Files, dict[str, Files]]:
    """Return a task's project without any arm, and in each arm. An arm's set-up commands are run to see theirs."""
    base = study.fixture(task)
    layouts = {arm.name: study.layout(arm, task, agent) for arm in study.design.arm}
    installing = [arm.name for arm in study.design.arm if arm.setup]
    prepared: Files = {}
    if installing and task.setup:
        prepared = _set_up(study, Layout(files=base, setup=task.setup, assets=study.assets(task.setup)), task.name)
    arms = {
        arm: layout.files | (_set_up(study, layout, arm) if arm in installing else prepared)
        for arm, layout in layouts.items()
    }
    return base | prepared, arms


def _set_up(study: Study, layout: Layout, name: str) -> Files:
    """Return the files that the commands add, and the documents that they change. Only documents are read."""
    files: Files = {}
    with Workspace(study.surroundings, study.env) as workspace:
        try:
            workspace.lay_out(layout)
        except SetupFailed as error:
            raise MeasureError(f"what {name} installs cannot be hidden from a judge or labeller, as {error}") from None
        for prefix, folder in (("", workspace.project), ("~/", workspace.home)):
            for inner, status in entries(folder, ".git"):
                path = prefix + inner
                if (path.endswith(PROSE) or is_instruction_file(path)) and status.st_size <= _LONGEST_DOCUMENT:
                    files[path] = read_file(f"{folder}/{inner}", follow=False)
                elif path not in layout.files and path != "~/.gitconfig":
                    files[path] = _UNREAD
    return {path: file for path, file in files.items() if layout.files.get(path) != file}
