"""The prediction of what Gemini CLI loads."""
