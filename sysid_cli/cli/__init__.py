"""Click commands: parse, call, print. Numerical libraries are imported inside the commands."""
