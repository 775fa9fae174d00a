"""The result of smoothing."""
