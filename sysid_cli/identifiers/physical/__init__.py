"""Physical models: the parameters of differential equations that the user types."""
