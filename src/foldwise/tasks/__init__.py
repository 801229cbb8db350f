"""Learners for tasks that are not one label for one row: many labels, few labels, bags, sequences, control."""
