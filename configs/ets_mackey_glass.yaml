# Shafieezadeh-Abadeh and Kalhor, Evolving Systems 7, 2016, doi:10.1007/s12530-015-9129-1.
# The paper's second experiment: y(t + 85) from y(t), y(t − 6), y(t − 12) and y(t − 18).
# One pass over t = 201 to 3200, then a frozen test on t = 5001 to 5500. Rows count the target's time, t + 85.
title: "Evolving Takagi-Sugeno: Mackey-Glass, 85 steps ahead"
samples: 5586  # assumed, as are the lags and the split: they are the usual ones
plant: {kind: mackey_glass, delay: 17}
regressors: {y: [1, 7, 13, 19], ahead: 85}
evaluate: {protocol: holdout, train: "286:3286", test: "5086:5586"}
tuning: {validation: 0.2}  # the last 600 training rows
identifiers:  # assumed: the excerpt gives no settings
  Evolving TS:
    kind: evolving_ts
    budget: 400
    merge_below: 0.3
    threshold: 0.0003
    dependence: 1e-8
    adapt_width: false  # on series from other initial values, a fixed width was the more accurate
    tune: {width: [0.35, 0.5, 0.7], regularization: [1e-7, 1e-6], radius: [0.4, 0.6]}
  Compact:  # at most 450 centres
    kind: evolving_ts
    width: 0.5
    max_rules: 3
    budget: 150
    tune: {regularization: [1e-6, 1e-5, 1e-4], radius: [0.5, 0.7, 1], merge_below: [0.3, 1]}
  Linear rules: {kind: evolving_ts, local: linear, tune: {radius: [0.2, 0.3, 0.5], merge_below: [0.3, 1]}}
  KRLS: {kind: krls, width: 0.5, budget: 450, tune: {regularization: [1e-6, 1e-5, 1e-4], adapt_width: [true, false]}}
  Kernel LMS: {kind: klms, budget: 3000, tune: {step: [0.25, 0.5, 1], width: [0.2, 0.3, 0.45, 0.7]}}
  Linear RLS: {kind: rls, tune: {forgetting: [0.99, 0.999, 1]}}
claims:
  - says: The evolving model beats the other online methods
    metric: ndei
    lower: Evolving TS
    than: [Linear rules, KRLS, Kernel LMS, Linear RLS]
  - {says: "Our aim: its NDEI is at most 0.007", metric: ndei, of: Evolving TS, at_most: 0.007, reproduced: false}
  - {says: "Ours: it needs at most 15 rules", metric: size, of: Evolving TS, at_most: 15}
  - {says: "Ours: a compact setting has an NDEI of at most 0.03", metric: ndei, of: Compact, at_most: 0.03}
  - {says: "Ours: that setting has at most 450 centres", metric: centres, of: Compact, at_most: 450}
  - says: On the same budget of 450 centres, rules beat a single KRLS
    metric: ndei
    lower: Compact
    than: KRLS
    reproduced: false
