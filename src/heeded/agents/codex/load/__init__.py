"""The prediction of what Codex loads."""
