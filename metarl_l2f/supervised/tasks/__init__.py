"""Distributions of few-shot tasks."""
