"""Sweeps over rows that are too many to hold: a sample in memory, and passes over the rest on Dask."""
