"""An audit: every session's reads and verdicts, added up."""
