"""One file for each subject. Each defines `measure()`, which yields rows, and `CORES` if it needs several."""
