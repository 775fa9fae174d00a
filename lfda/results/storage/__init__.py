"""Saved fits. docs/architecture.md states the format."""
