"""Linear regression, and the design and path that every linear model shares."""
