"""The release of heeded. It stands alone, so that any layer may import it."""

__version__ = "0.1.0"
READING = f"{__version__} 4"
"""Stamps what the index keeps of logs. Raise the number when they are read or judged otherwise within a version."""
