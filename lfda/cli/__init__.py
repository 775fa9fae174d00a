"""The command line: reading files and printing results, with no mathematics of its own."""
