# Our own comparison, from no source: the four families on a measured record, with its published split.
# Each gets the same choice of lags and four settings, picked by free run on the last quarter of the training rows.
title: "Silverbox: the four families in free run"
seed: 1
runs: 3  # only the network's random start differs between runs
data: {dataset: silverbox}
evaluate: holdout
tuning: {metric: free_run_mse, runs: 1}
identifiers:
  Linear ARX:
    kind: least_squares
    basis: linear
    tune:
      regressors: &lags
        - {y: [1, 2], u: [0, 1, 2]}
        - {y: [1, 2, 3, 4], u: [0, 1, 2, 3, 4]}
      ridge: [0, 1e-6, 1e-4, 1e-2]
  RLS filters:
    kind: rls
    forgetting: 1
    tune:
      regressors: *lags
      kind: [rls, rs_rls]
      basis: [linear, {kind: polynomial, degree: 3}]
  FB-LAR:
    kind: fb_lar
    refine: free
    tune:
      regressors: *lags
      basis: [{kind: polynomial, degree: 2}, {kind: polynomial, degree: 3}]
      terms: [12, 24]
  Neural network:
    kind: mlp
    horizon: free
    epochs: 60
    tune:
      regressors: *lags
      hidden: [[3], [8]]
      decay: [3, 100]
  Evolving TS:
    kind: evolving_ts
    tune:
      regressors: *lags
      max_rules: [1, 15]
      threshold: [0.003, 0.05]
claims:
  - says: A sparse polynomial simulates it better than a linear model
    metric: free_run_mse
    lower: FB-LAR
    than: Linear ARX
  - says: A network simulates it better than a linear model
    metric: free_run_mse
    lower: Neural network
    than: Linear ARX
  - says: The evolving model simulates it better than a linear model
    metric: free_run_mse
    lower: Evolving TS
    than: Linear ARX
