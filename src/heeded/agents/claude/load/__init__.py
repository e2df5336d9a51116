"""The prediction of what Claude Code loads."""
