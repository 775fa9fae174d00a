"""Choosing the settings that a model leaves open, and solving it."""
