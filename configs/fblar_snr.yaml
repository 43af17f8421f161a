# Zhang and Li, Automatica 53, 2015, doi:10.1016/j.automatica.2014.12.010.
# Our extension: the paper's example from 10 to 40 dB, with each size chosen by BIC.
title: "FB-LAR: noise level"
seed: 1
runs: 50  # assumed
samples: 500  # assumed
plant: {kind: hong}
input: {kind: sine, period: 40}
regressors: {y: [1, 2], u: [1]}  # assumed
evaluate: {protocol: holdout, test_input: {kind: sine, period: 40}, test_samples: 540, init: 40}  # assumed
sweep:
  basis:  # assumed
    - {kind: polynomial, degree: 5}
    - {kind: neuro_fuzzy, memberships: 5}
    - {kind: wavelet, level: 2}
  noise.snr_db: [10, 15, 20, 25, 30, 40]
identifiers:
  LAR: {kind: lar}
  FB-LAR: {kind: fb_lar}
  Lasso: {kind: lasso}
  FROLS: {kind: frols}
  Two-stage: {kind: two_stage}
claims:
  - says: From 25 to 40 dB, FB-LAR needs fewer terms than LAR
    metric: size
    lower: FB-LAR
    than: LAR
    where: {noise.snr_db: [25, 30, 40]}
  - says: From 10 to 20 dB, FB-LAR needs fewer terms than LAR
    metric: size
    lower: FB-LAR
    than: LAR
    where: {noise.snr_db: [10, 15, 20]}
    reproduced: false
  - says: From 10 to 30 dB, FB-LAR has a lower test error than LAR
    metric: one_step_mse
    lower: FB-LAR
    than: LAR
    where: {noise.snr_db: [10, 15, 20, 25, 30]}
  - says: At 40 dB, FB-LAR has a lower test error than LAR
    metric: one_step_mse
    lower: FB-LAR
    than: LAR
    where: {noise.snr_db: 40}
    reproduced: false
