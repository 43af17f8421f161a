# Our own comparison, from no source: the four families on a measured record, with its published split.
# The lags and settings of each are picked by free run on the last quarter of the training rows.
# So many clean rows keep rewarding larger filters, selections and networks. Time bounds what is offered to those.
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
      regressors:  # up to the 50 rows of history that the benchmark gives a test
        - {y: "1:3", u: "0:3"}
        - {y: "1:5", u: "0:5"}
        - {y: "1:9", u: "0:9"}
        - {y: "1:17", u: "0:17"}
        - {y: "1:33", u: "0:33"}
        - {y: "1:51", u: "0:51"}
      ridge: {low: 0, high: 1}
  RLS filters:
    kind: rls
    forgetting: 1
    tune:
      regressors:
        - {y: "1:3", u: "0:3"}
        - {y: "1:5", u: "0:5"}
        - {y: "1:7", u: "0:7"}
      kind: [rls, rs_rls]
      basis: [linear, {kind: polynomial, degree: 3}]
  FB-LAR:
    kind: fb_lar
    basis: {kind: polynomial}
    refine: free
    tune:
      regressors:
        - {y: "1:2", u: "0:2"}
        - {y: "1:3", u: "0:3"}
        - {y: "1:5", u: "0:5"}
      basis.degree: [2, 3, 4]
      terms: [12, 24, 48]
  Neural network:
    kind: mlp
    horizon: free
    epochs: 60
    tune:
      regressors: &more
        - {y: "1:3", u: "0:3"}
        - {y: "1:5", u: "0:5"}
        - {y: "1:9", u: "0:9"}
      hidden: [[3], [8], [16]]
  Evolving TS:
    kind: evolving_ts
    tune:
      regressors: *more
      max_rules: [1, 15]
      threshold: [0, 0.003, 0.05]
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
