"""The commands: arguments in, short errors out."""
