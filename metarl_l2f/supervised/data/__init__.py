"""Image sets: from the files that users hold to a memory-mapped array of pixels."""
