"""Tagging each word of a sentence with a linear-chain conditional random field."""
