"""Turning rules into guards, and finding out what a guard really stops."""
