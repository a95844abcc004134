"""Videos as few-shot tasks: adapt to a target in one frame, and find it in a later one."""
