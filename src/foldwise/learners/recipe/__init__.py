"""Any model with any cost and any optimizer, and the multilayer perceptrons that are presets of that."""
