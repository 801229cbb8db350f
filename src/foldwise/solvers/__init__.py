"""Each optimization method once, on plain arrays."""
