"""One file for each identifier, named by its `kind`. Files that start with `_` are shared parts."""
