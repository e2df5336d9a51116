"""Generate the inputs, and print every speed and memory target beside its measure. Exits with 1 if one is missed."""

import argparse
from importlib import import_module

from common import report

BENCHMARKS = ["scan", "monorepo", "gate", "probe", "audit", "analysis"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", action="append", choices=BENCHMARKS)
names = parser.parse_args().only or BENCHMARKS
raise SystemExit(0 if report(row for name in names for row in import_module(name).rows()) else 1)
