"""What every layer uses: errors, settings, random streams, the machine and users' code."""
