"""From a config to stored results: planning, tuning, scoring and running."""
