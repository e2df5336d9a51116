"""Run one target of tests/fuzzing under atheris (`pip install atheris`). Other arguments go to libFuzzer."""

import argparse
import hashlib
import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import fuzzing

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", choices=fuzzing.NAMES)
parser.add_argument("--seconds", type=int, default=600)
parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "heeded-fuzz"), help="for what it finds")
options, rest = parser.parse_known_args()

# heeded imports on use, which would be too late to be instrumented.
with atheris.instrument_imports(include=["heeded"], enable_loader_override=False):
    for module in pkgutil.walk_packages(import_module("heeded").__path__, "heeded."):
        if not module.name.endswith("__main__"):
            import_module(module.name)

target = fuzzing.target(options.name)
corpus = options.folder / options.name
corpus.mkdir(parents=True, exist_ok=True)
for seed in target.seeds():
    (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
flags = [f"-max_total_time={options.seconds}", "-timeout=25", "-rss_limit_mb=1024", f"-artifact_prefix={corpus}-"]
atheris.Setup([sys.argv[0], str(corpus), *flags, "-print_final_stats=1", *rest], target.check)
atheris.Fuzz()
