"""Comparing load records, and holding a repository to a lock."""
