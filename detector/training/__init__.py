"""Making a model from examples."""
