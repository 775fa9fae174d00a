"""Differential operators: algebra, text, targets, null spaces and the bridge to numbers."""
