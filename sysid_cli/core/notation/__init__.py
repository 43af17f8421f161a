"""Writing a model down: as an equation, as LaTeX, and as code."""
