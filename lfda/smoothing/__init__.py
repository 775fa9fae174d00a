"""From the user's options to a fit. Each option is a small change to the problem."""
