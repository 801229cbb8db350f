"""Nearest neighbours: exact searches, ordered by (distance, row)."""
