"""The parts of the prediction of what Gemini CLI loads."""
