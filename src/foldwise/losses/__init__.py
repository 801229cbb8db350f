"""Each loss once: its value, gradient and curvature in the scores."""
