# Our own comparison, from no source: the four families on a measured record, with its published split.
# The lags and settings of each are picked by free run on the last quarter of the training rows.
title: "Coupled electric drives: the four families in free run"
seed: 1
runs: 40  # only the network's random start differs between runs
data: {dataset: coupled_drives_1}
sweep:
  data.dataset: [coupled_drives_1, coupled_drives_2]
evaluate: holdout
tuning: {metric: free_run_mse, runs: 5, refinements: 2}  # one lucky start must not decide the network's settings
identifiers:
  Linear ARX:
    kind: least_squares
    basis: linear
    tune:
      regressors: &lags  # up to the 10 rows of history that the benchmark gives a test
        - {y: "1:2", u: "1:2"}
        - {y: "1:3", u: "1:3"}
        - {y: "1:5", u: "1:5"}
        - {y: "1:8", u: "1:8"}
        - {y: "1:11", u: "1:11"}
      ridge: {low: 0, high: 100}
  RLS filters:
    kind: rls
    forgetting: 1
    tune:
      regressors: *lags
      kind: [rls, rs_rls]
      basis: [linear, {kind: polynomial, degree: 3}]
  FB-LAR:
    kind: fb_lar
    basis: {kind: polynomial}
    refine: free
    tune:
      regressors: *lags
      basis.degree: [1, 2, 3, 4]
      terms: {low: 2, high: 64}
  Neural network:
    kind: mlp
    horizon: free
    epochs: 60
    tune:
      regressors: *lags
      hidden: [[1], [3], [8]]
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
  - says: The evolving model simulates it better than a linear model
    metric: free_run_mse
    lower: Evolving TS
    than: Linear ARX
