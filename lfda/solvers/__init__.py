"""Solvers: the contract, the exact solver and the solver for a basis."""
