"""Run random trees, or the cases in a file, through scan and the real agent. Prints each disagreement."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import common  # noqa: F401  (puts tests/ on the path)
import msgspec
from differential import random_case, shrink, try_case

from heeded.agents import get_agent
from heeded.loaded.probe.programs import fetch
from heeded.loaded.selfcheck.cases import Case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--trees", type=int, default=20)
    parser.add_argument("--cases", help="a JSON list of cases to measure, in place of random trees")
    parser.add_argument("--shrink", action="store_true", help="shrink each disagreement to a small case")
    parser.add_argument("--save", help="write the disagreeing trees, or all of --cases, here with `seen` filled in")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    agent = get_agent(options.agent)

    if options.cases:
        with open(options.cases, "rb") as file:
            defaults = {"agent": options.agent, "version": agent.spec.versions[-1], "seen": None}
            cases = [msgspec.convert(defaults | case, Case) for case in msgspec.json.decode(file.read())]
    else:
        cases = [random_case(agent, seed) for seed in range(options.seed, options.seed + options.trees)]

    def run(case):
        program = fetch(agent.spec, case.version, os.environ, print)
        outcome = try_case(agent, case, program)
        return shrink(agent, outcome, program) if options.shrink and outcome.disagreements else outcome

    kept, disagreeing = [], 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for outcome in pool.map(run, cases):
            disagreeing += bool(outcome.disagreements)
            for disagreement in outcome.disagreements:
                print(f"{outcome.case.id}: {disagreement}", flush=True)
            if options.save and (outcome.disagreements or options.cases):
                kept.append(outcome.case)
                with open(options.save, "wb") as file:
                    file.write(msgspec.json.format(msgspec.json.encode(kept), indent=1) + b"\n")
    print(f"{options.agent}: {disagreeing} of {len(cases)} disagree ({cases[0].id} to {cases[-1].id})")
    return 1 if disagreeing else 0


if __name__ == "__main__":
    sys.exit(main())
