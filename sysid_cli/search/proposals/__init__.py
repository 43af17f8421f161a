"""What the search tries. Each function proposes its trials, the likeliest first."""
