"""The model file: a zip of JSON and arrays, which loads without running any code from it."""
