"""One file for each plant. The name of the file is its `kind`."""
