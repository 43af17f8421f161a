"""Reading columns from the files that users bring."""
