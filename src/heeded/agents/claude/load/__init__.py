"""The parts of the prediction of what Claude Code loads."""
