# Shafieezadeh-Abadeh and Kalhor, Evolving Systems 7, 2016, doi:10.1007/s12530-015-9129-1.
# Each of the paper's devices is switched off in turn, on Mackey-Glass 85 steps ahead. Nothing is tuned. The budget is
# raised so that sparsification, not the budget alone, decides the centres. A little noise makes the runs differ.
title: "Evolving Takagi-Sugeno: what each part is worth"
seed: 1
runs: 10  # assumed
samples: 5586  # assumed
plant: {kind: mackey_glass}
noise: {std: 0.001}  # assumed
regressors: {y: [1, 7, 13, 19], ahead: 85}
evaluate: {protocol: holdout, train: "286:3286", test: "5086:5586"}
identifiers:
  Full: {kind: evolving_ts, budget: 300}
  No merging: {kind: evolving_ts, budget: 300, merge_below: 0}
  No error test: {kind: evolving_ts, budget: 300, threshold: 0}
  Fixed width: {kind: evolving_ts, budget: 300, adapt_width: false}
  Spheres: {kind: evolving_ts, budget: 300, shape: sphere}
claims:
  - {says: Merging leaves fewer rules, metric: size, lower: Full, than: No merging}
  - {says: Merging raises the error by less than a tenth, metric: ndei, lower: Full, than: No merging, ratio: 1.1,
     reproduced: false}
  - {says: Sparsification by the error leaves fewer centres, metric: centres, lower: Full, than: No error test}
  - {says: Sparsification by the error lowers the error, metric: ndei, lower: Full, than: No error test,
     reproduced: false}
  - {says: Adapting the width lowers the error, metric: ndei, lower: Full, than: Fixed width}
  - {says: Ellipses need fewer rules than spheres, metric: size, lower: Full, than: Spheres}
  - {says: Ellipses give a lower error than spheres, metric: ndei, lower: Full, than: Spheres, reproduced: false}
