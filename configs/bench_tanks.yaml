# Our own comparison, from no source: the four families on a measured record, with its published split.
# Each gets the same choice of lags. Its settings are picked by free run on the last quarter of the training rows.
title: "Cascaded tanks: the four families in free run"
seed: 1
runs: 40  # only the network's random start differs between runs
data: {dataset: cascaded_tanks}
evaluate: holdout
tuning: {metric: free_run_mse, runs: 5, refinements: 2}  # one lucky start must not decide the network's settings
identifiers:
  Linear ARX:
    kind: least_squares
    basis: linear
    tune:
      regressors: &lags
        - {y: [1, 2], u: [1, 2]}
        - {y: [1, 2, 3, 4], u: [1, 2, 3, 4]}
        - {y: [1, 2, 3, 4, 5, 6, 7, 8], u: [1, 2, 3, 4, 5, 6, 7, 8]}
      ridge: {low: 0, high: 1}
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
      terms: {low: 2, high: 64}
  Neural network:
    kind: mlp
    horizon: free
    epochs: 60
    tune:
      regressors: *lags
      hidden: [[3], [8]]
      decay: {low: 0, high: 3000}
  Evolving TS:
    kind: evolving_ts
    tune:
      regressors: *lags
      kind: [krls, evolving_ts]
      threshold: {low: 0, high: 3}
claims:
  - says: A sparse polynomial simulates it better than a linear model
    metric: free_run_mse
    lower: FB-LAR
    than: Linear ARX
  - says: A network simulates it better than a linear model
    metric: free_run_mse
    lower: Neural network
    than: Linear ARX
    reproduced: false  # its random starts differ more than it does from the linear model
  - says: The evolving model simulates it better than a linear model
    metric: free_run_mse
    lower: Evolving TS
    than: Linear ARX
    reproduced: false
