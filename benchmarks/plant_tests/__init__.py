"""The default `fit` on simulated plant tests, beside a process model fitted with SciPy. Run `make plant-tests`."""
