"""Saved fits. docs/saved-fits.md states the format."""
