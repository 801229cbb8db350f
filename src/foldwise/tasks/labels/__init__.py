"""Several labels for one row: a classifier for each, alone or in a chain."""
