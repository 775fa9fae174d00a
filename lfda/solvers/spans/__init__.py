"""The solver for finitely many functions, and all that is solved in a basis."""
