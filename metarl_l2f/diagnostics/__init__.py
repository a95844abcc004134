"""The L2F paper's measurements of a run: conflict, attenuation and the loss landscape."""
