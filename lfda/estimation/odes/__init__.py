"""Fitting systems of equations, by relinearising them about the present curves."""
