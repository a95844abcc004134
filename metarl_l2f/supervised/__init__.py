"""Few-shot regression and classification, on the inner loop that RL uses."""
