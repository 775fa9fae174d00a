"""Starting values for parameters, from the data and the form of the equation."""
