"""The prediction of what Copilot CLI loads."""
