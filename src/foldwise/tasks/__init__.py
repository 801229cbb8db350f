"""Learners for tasks that are not one label for one row, in a folder for each."""
