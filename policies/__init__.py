"""Gaussian and categorical policies, as functions of explicit per-task weights."""
