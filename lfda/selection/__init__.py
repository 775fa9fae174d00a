"""Criteria and the search for λ, as functions of the solvers' contract."""
