"""Showing a trial to a judge or a person without anything that tells its arm."""
