"""Least squares with L1 and L2 penalties, by coordinate descent."""
