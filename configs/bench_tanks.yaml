# Our own comparison, from no source: the four families on a measured record, with its published split.
# The lags and settings of each are picked by free run on the last quarter of the training rows.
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
      regressors: &lags  # up to the 50 rows of history that the benchmark gives a test
        - {y: "1:2", u: "1:2"}
        - {y: "1:3", u: "1:3"}
        - {y: "1:5", u: "1:5"}
        - {y: "1:9", u: "1:9"}
        - {y: "1:17", u: "1:17"}
        - {y: "1:33", u: "1:33"}
        - {y: "1:51", u: "1:51"}
      ridge: {low: 0, high: 1}
  RLS filters:
    kind: rls
    forgetting: 1
    tune:
      regressors:  # more would make too large a pool of terms
        - {y: "1:2", u: "1:2"}
        - {y: "1:3", u: "1:3"}
        - {y: "1:5", u: "1:5"}
        - {y: "1:9", u: "1:9"}
        - {y: "1:17", u: "1:17"}
        - {y: "1:33", u: "1:33"}
      kind: [rls, rs_rls]
      basis: [linear, {kind: polynomial, degree: 2}]
  FB-LAR:
    kind: fb_lar
    basis: {kind: polynomial}
    refine: free
    tune:
      regressors: &fewer
        - {y: "1:2", u: "1:2"}
        - {y: "1:3", u: "1:3"}
        - {y: "1:5", u: "1:5"}
        - {y: "1:9", u: "1:9"}
        - {y: "1:17", u: "1:17"}
      basis.degree: [1, 2, 3, 4]
      terms: {low: 2, high: 64}
  Neural network:
    kind: mlp
    horizon: free
    epochs: 60
    tune:
      regressors: *fewer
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
    reproduced: false  # its random starts differ more than it does from the linear model
  - says: The evolving model simulates it better than a linear model
    metric: free_run_mse
    lower: Evolving TS
    than: Linear ARX
