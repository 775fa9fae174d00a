"""Linear functionals, their limits, and the errors' covariance."""
