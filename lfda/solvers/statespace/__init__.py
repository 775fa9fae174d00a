"""The exact solver: a filter along a chain of states."""
