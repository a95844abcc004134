"""Visual tracking: tasks made from videos, following a target, and scoring the result."""
