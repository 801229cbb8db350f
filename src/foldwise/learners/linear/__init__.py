"""Models that are linear in their columns."""
