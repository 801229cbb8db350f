"""Numba helpers that several families use."""
