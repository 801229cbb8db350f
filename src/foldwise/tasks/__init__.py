"""Learners for tasks that are not one label for one row: labels, bags, sequences and control."""
