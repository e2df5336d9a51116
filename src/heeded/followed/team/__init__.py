"""Counts that outlive their logs, and that a team can share."""
