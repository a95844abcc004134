"""What RL², VariBAD and PEARL share. A *trial* is several episodes of one task in a row."""
