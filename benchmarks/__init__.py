"""Speed and statistical accuracy. Run `python -m benchmarks --help`."""
