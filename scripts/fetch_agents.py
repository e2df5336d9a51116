"""Fetch every agent version that a case was recorded on, into heeded's cache."""

import os
from concurrent.futures import ThreadPoolExecutor

from heeded.agents import agent_names, get_agent
from heeded.loaded.probe.programs import fetch
from heeded.loaded.selfcheck.cases import read_cases

with ThreadPoolExecutor(3) as pool:
    fetches = [
        pool.submit(fetch, agent.spec, version, os.environ, print)
        for agent in map(get_agent, agent_names())
        if agent.spec.package
        for version in sorted({agent.spec.versions[-1], *(case.version for case in read_cases(agent))})
    ]
for each in fetches:
    each.result()
