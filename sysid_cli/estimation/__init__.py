"""Estimating parameters: the prediction-error trainer that all families share."""
