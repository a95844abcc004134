"""Following a target through a video with a meta-trained tracker, and scoring the result."""
