# Our experiment: how often each selector finds exactly the three terms of a known plant, among 34.
title: "Sparse NARX: finding the true terms"
seed: 1
runs: 200
samples: 1000
plant: {kind: equation, equation: "0.5*y[k-1] + 0.8*u[k-2] + 0.3*u[k-1]*y[k-1]"}
input: {kind: uniform}
noise: {enters: equation}
regressors: {y: [1, 2], u: [1, 2]}
evaluate: {protocol: holdout, train: 500}
basis: {kind: polynomial, degree: 3}
sweep:
  identifiers.*.terms: [auto, 3]  # by BIC, or told the true number
  noise.snr_db: [-20, -10, 0, 10, 20, 40]
identifiers:
  LAR: {kind: lar}
  FB-LAR: {kind: fb_lar}
  Lasso: {kind: lasso}
  FROLS: {kind: frols}
  Two-stage: {kind: two_stage}
  OMP: {kind: omp}
  Elimination: {kind: backward_elimination}
claims:
  - says: Told the size, two-stage selection finds the true terms in 95% of runs from 10 dB
    metric: recovered
    of: Two-stage
    at_least: 0.95
    where: {identifiers.*.terms: 3, noise.snr_db: [10, 20, 40]}
  - says: By BIC, two-stage selection finds them in over half of the runs from 10 dB
    metric: recovered
    of: Two-stage
    at_least: 0.5
    where: {identifiers.*.terms: auto, noise.snr_db: [10, 20, 40]}
  - says: By BIC, two-stage selection finds them more often than FB-LAR from 10 dB
    metric: recovered
    lower: FB-LAR
    than: Two-stage
    where: {identifiers.*.terms: auto, noise.snr_db: [10, 20, 40]}
  - says: By BIC, FB-LAR finds them more often than LAR from 10 dB
    metric: recovered
    lower: LAR
    than: FB-LAR
    where: {identifiers.*.terms: auto, noise.snr_db: [10, 20, 40]}
    reproduced: false
