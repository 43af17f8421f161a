"""Linear models that are ratios of polynomials: ARX, ARMAX, output error and Box-Jenkins."""
