# Baseline: the nearest support example in that network's features.
name: nearest_neighbour
baseline: nearest_neighbour
