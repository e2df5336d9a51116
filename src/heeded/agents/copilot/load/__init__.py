"""The parts of the prediction of what Copilot CLI loads."""
