"""The model file, the back ends that run it, the decision, and the statistics of validation."""
