"""The parts of the prediction of what Codex loads."""
