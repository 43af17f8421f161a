"""What the kernel identifiers share. `krls` is the evolving model held to one rule."""
