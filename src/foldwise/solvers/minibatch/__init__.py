"""Steps on minibatches, for dense networks and linear models."""
