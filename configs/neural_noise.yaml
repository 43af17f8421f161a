# Our extension of the textbook's example: noise on the measured output also corrupts the regressors.
title: "Neural identification: one-step against free-run training under output noise"
seed: 1
runs: 20
samples: 1000
plant: {kind: textbook}
evaluate: {protocol: holdout, test_input: {kind: uniform, low: -2, high: 2}}
sweep:
  noise.snr_db: [10, 20, 30, 40]
tuning: {runs: 4, metric: free_run_mse, refinements: 1}
identifiers:
  One step: {kind: mlp, hidden: [8], epochs: 60, tune: &decay {decay: {low: 0, high: 300}}}
  Four steps: {kind: mlp, hidden: [8], epochs: 60, horizon: 4, tune: *decay}
  Free run: {kind: mlp, hidden: [8], epochs: 60, horizon: free, tune: *decay}
claims:
  - says: At 20 dB, free-run training gives a lower free-run error than one-step training
    metric: free_run_mse
    lower: Free run
    than: One step
    where: {noise.snr_db: 20}
  - says: From 10 to 40 dB, free-run training comes closer to the noise-free output in free run
    metric: free_run_emse
    lower: Free run
    than: One step
  - says: At 10 dB, one-step training predicts the noisy output better one step ahead
    metric: one_step_mse
    lower: One step
    than: Free run
    where: {noise.snr_db: 10}
