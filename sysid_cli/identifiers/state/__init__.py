"""Networks with a hidden state."""
