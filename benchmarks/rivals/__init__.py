"""The same jobs, done as well as we can with other tools."""
