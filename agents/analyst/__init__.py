"""The analyst: what a model is told, the shape of its answer, and how that answer is read."""
