# Shafieezadeh-Abadeh and Kalhor, Evolving Systems 7, 2016, doi:10.1007/s12530-015-9129-1.
# Each of the paper's devices is switched off in turn, on Mackey-Glass 85 steps ahead, with a little noise.
# The two tests of sparsification are set, on other series, to keep similar numbers of centres.
title: "Evolving Takagi-Sugeno: what each part is worth"
seed: 1
runs: 12  # assumed
samples: 5586  # assumed
plant: {kind: mackey_glass, initial: [0.5, 1.4]}
noise: {std: 0.001}  # assumed
regressors: {y: [1, 7, 13, 19], ahead: 85}
evaluate: {protocol: holdout, train: "286:3286", test: "5086:5586"}
tuning: {runs: 2, validation: 0.2, refinements: 2}
identifiers:
  Full: &full {kind: evolving_ts, budget: 300}
  No merging: {<<: *full, merge_below: 0}
  Spheres: {<<: *full, shape: sphere}
  Starting width: {<<: *full, adapt_width: false}
  Tuned width: {<<: *full, adapt_width: false, tune: {width: {low: 0.15, high: 2}}}
  Error test: {<<: *full, threshold: 0.05}
  Dependence test: {<<: *full, threshold: 0, dependence: 0.0003}
claims:
  - {says: Adapting the width beats the width that it starts from, metric: ndei, lower: Full, than: Starting width}
  - {says: It comes within a tenth of a tuned fixed width, metric: ndei, lower: Full, than: Tuned width, ratio: 1.1,
     reproduced: false}
  - {says: The error test keeps fewer centres than the dependence test, metric: centres, lower: Error test,
     than: Dependence test}
  - {says: The error test also gives a lower error, metric: ndei, lower: Error test, than: Dependence test}
  - {says: Merging leaves fewer rules, metric: size, lower: Full, than: No merging,
     reproduced: false}
  - {says: Merging raises the error by less than a tenth, metric: ndei, lower: Full, than: No merging, ratio: 1.1}
  - {says: Ellipses need fewer rules than spheres, metric: size, lower: Full, than: Spheres}
  - {says: Ellipses give a lower error than spheres, metric: ndei, lower: Full, than: Spheres,
     reproduced: false}
