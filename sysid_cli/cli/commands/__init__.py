"""One file for each command. Each defines `command`."""
