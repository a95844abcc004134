# Threads or worker processes on this machine.
name: local
