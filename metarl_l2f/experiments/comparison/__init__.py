"""Tables and figures over run folders, grouped by their settings."""
