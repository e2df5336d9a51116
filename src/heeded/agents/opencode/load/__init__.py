"""The parts of the prediction of what OpenCode loads."""
