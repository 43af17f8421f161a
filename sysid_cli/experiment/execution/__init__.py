"""Running a plan's trials on workers."""
