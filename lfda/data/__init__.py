"""The data, checked, sorted and batched once; and the sample data sets."""
