"""Compiling kernels. Only this package imports numba."""
