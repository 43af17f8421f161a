"""Plants with a linear core, which may drift and may stand between static curves."""
