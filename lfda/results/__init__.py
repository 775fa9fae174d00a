"""Fitted curves, with their statistics, limits and summary."""
