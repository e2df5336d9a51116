"""Gemini CLI without tools."""

import os

FILES = (os.path.join(os.path.dirname(__file__), "toolless.toml"),)
ARGS = (f"--policy={FILES[0]}",)
ENV: dict[str, str] = {}
