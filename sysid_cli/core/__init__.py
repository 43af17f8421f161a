"""What every method shares: records, lags, interfaces, simulation, metrics and compilation."""
