"""Linear filters between static curves."""
