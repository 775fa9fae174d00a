"""What an operator implies, for research on its choice."""
