"""Models of all of a table's columns together, built from sweeps and from other learners."""
