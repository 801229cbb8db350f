"""Multi-instance learning: a label for each bag of rows."""
