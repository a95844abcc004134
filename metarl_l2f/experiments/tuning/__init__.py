"""Searching for the settings with the best return on validation tasks."""
