"""Speed beside other tools. Run it with `make bench`."""
