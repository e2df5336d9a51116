"""Checks the bytes that a probe gives each source against how much the request shrinks without that source."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import PROBED, lay_out, probe
from support.sources import PLUGIN, SOURCES, project


def run(name, without=None):
    """Returns the request's Content-Length, and its parts."""
    with tempfile.TemporaryDirectory() as folder:
        files, args = project(name, without, plugin_server=True)
        measured = probe(name, lay_out(Path(folder), name, files, args=args), run_hooks=True)
    return int(measured.capture.turns[0].headers["content-length"]), measured.probed.record.context


def main():
    print("agent     source        counted  difference")
    for name in sys.argv[1:] or PROBED:
        size, parts = run(name)
        print(f"{name:9} {'all':12} {sum(part.bytes for part in parts):8} {size:11}")
        for source in SOURCES:
            # In OpenCode the hook is a plugin.
            named = {(source, PLUGIN)} if source == "plugin" else {("plugin", source)}
            own = [part for part in parts if (part.source, part.name) in named or part.source == source != "plugin"]
            counted = sum(part.bytes for part in own if not part.name.startswith("shared by"))
            print(f"{name:9} {source:12} {counted:8} {size - run(name, source)[0]:11}", flush=True)


if __name__ == "__main__":
    main()
