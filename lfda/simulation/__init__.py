"""Simulated curves, and studies of how well they are recovered."""
