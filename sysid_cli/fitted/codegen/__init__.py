"""A fitted model as stand-alone Python or C."""
