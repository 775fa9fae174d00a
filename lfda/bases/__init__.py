"""Bases of functions: one protocol, and one file for each family."""
