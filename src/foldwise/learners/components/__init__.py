"""Linear representations: principal components, factors and independent components."""
