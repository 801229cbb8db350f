"""What follows from held-out predictions: scores, choices, blends and the result of a sweep."""
