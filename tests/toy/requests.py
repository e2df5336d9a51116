from heeded.agents.shared.launching import Excerpt


def excerpts(run, turn):
    yield Excerpt(text=turn.body["messages"][0]["content"])
