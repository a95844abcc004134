"""Intervals, tables, plots and video files, from plain numbers and arrays."""
