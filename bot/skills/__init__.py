"""Skills in the Agent Skills format: instructions that the model reads when it needs them."""
