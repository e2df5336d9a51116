"""Comparing load records, and checking a repository against a lock."""
