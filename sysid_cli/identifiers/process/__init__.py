"""Process models: a gain, a few lags and a dead time for each input, with static curves where the data show them."""
