"""Rows that are too many to hold: where they come from, and passes over them on Dask."""
