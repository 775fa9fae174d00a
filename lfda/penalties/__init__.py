"""Gram integrals of an operator, exact and by quadrature."""
