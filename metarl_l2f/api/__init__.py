"""The Python interface. Its settings are the command line's keys."""
