"""What limits a model, and where it fails: curves, bias and variance, bounds, slices and checks."""
