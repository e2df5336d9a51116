from heeded.agents.shared.launching import Command, base_env


def command(run):
    return Command(argv=(run.program, run.url), env=base_env(run, ["TOY_*"]))
