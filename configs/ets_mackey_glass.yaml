# Shafieezadeh-Abadeh and Kalhor, Evolving Systems 7, 2016, doi:10.1007/s12530-015-9129-1.
# The paper's second experiment: y(t + 85) from y(t), y(t − 6), y(t − 12) and y(t − 18).
# One pass over t = 201 to 3200, then a frozen test on t = 5001 to 5500. Rows count the target's time, t + 85.
title: "Evolving Takagi-Sugeno: Mackey-Glass, 85 steps ahead"
seed: 1
runs: 10  # ours: each run has its own initial value, and so its own series
samples: 5586  # assumed, as are the lags and the split: they are the usual ones
plant: {kind: mackey_glass, delay: 17, initial: [0.5, 1.4]}
regressors: {y: [1, 7, 13, 19], ahead: 85}
evaluate: {protocol: holdout, train: "286:3286", test: "5086:5586"}
tuning: {runs: 2, validation: 0.2, refinements: 3}  # the last 600 training rows of two other series
identifiers:  # assumed: the excerpt gives no settings. Those without `tune` adapt their own width and ridge.
  Evolving TS: {kind: evolving_ts, budget: 400}
  Compact: {kind: evolving_ts, budget: 100, max_rules: 4}
  KRLS: {kind: krls, budget: 400}
  KRLS tracker:
    kind: krls_tracker
    budget: 400
    forgetting: 1
    tune: &kernel {width: {low: 0.15, high: 1.5}, regularization: {low: 1e-7, high: 0.1}}
  Batch kernel fit: {kind: kernel_ridge, tune: {<<: *kernel, regularization: {low: 1e-11, high: 1e-5}}}
  Linear rules: {kind: evolving_ts, local: linear, max_rules: 50, tune: {radius: {low: 0.001, high: 1}}}
  Kernel LMS: {kind: klms, budget: 3000, tune: {step: {low: 0.1, high: 2}, width: {low: 0.05, high: 2}}}
  Linear RLS: {kind: rls, tune: {forgetting: {low: 0.9, high: 1}}}
figures: {columns: [ndei, size, centres]}
claims:
  - says: The evolving model beats linear rules, kernel LMS and linear RLS
    metric: ndei
    lower: Evolving TS
    than: [Linear rules, Kernel LMS, Linear RLS]
  - says: It beats a single KRLS and the KRLS tracker, with the budget of one rule
    metric: ndei
    lower: Evolving TS
    than: [KRLS, KRLS tracker]
  - says: With 400 centres in all, rules beat a single KRLS
    metric: ndei
    lower: Compact
    than: KRLS
    reproduced: false
  - says: "Ours: its error is under 1.5 times that of a tuned batch fit"
    metric: ndei
    lower: Evolving TS
    than: Batch kernel fit
    ratio: 1.5
    reproduced: false
