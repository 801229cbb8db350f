"""Gaussian mixtures, kernel densities, and classifying by them."""
