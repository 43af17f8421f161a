"""Looking at the data before any model is chosen: what to leave out, and what the test can show."""
