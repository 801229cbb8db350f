"""A table, and its cells as numbers, dates, categories and words."""
