# Zhang and Li, Automatica 53, 2015, doi:10.1016/j.automatica.2014.12.010: the numerical example.
title: "FB-LAR: four pools of terms"
seed: 1
runs: 100  # assumed
samples: 500  # assumed: 500 samples give the paper's noise variance
plant: {kind: hong}
input: {kind: sine, period: 40}
noise: {snr_db: 25}
regressors: {y: [1, 2], u: [1]}  # assumed: the plant's own lags
evaluate:
  protocol: holdout
  test_input: {kind: sine, period: 40}  # assumed: the same response with fresh noise
  second_input: {kind: sine, period: 30}  # ours: a response that training never saw
  test_samples: 540
  init: 40  # the first period is not scored
sweep:
  basis:  # the four kinds are the paper's, and their settings are assumed
    - {kind: polynomial, degree: 5}
    - {kind: rbf, width: 0.7}
    - {kind: neuro_fuzzy, memberships: 5}
    - {kind: wavelet, level: 2}
  identifiers.*.terms: [auto, 10]  # assumed; auto is the best of up to 30 by BIC
identifiers:  # the excerpt names these rivals, but does not say which it ran
  LAR: {kind: lar}
  FB-LAR: {kind: fb_lar}
  Lasso: {kind: lasso}
  FROLS: {kind: frols}
  Two-stage: {kind: two_stage}
  OMP: {kind: omp}
  Elimination: {kind: backward_elimination}
claims:
  - says: The noise variance is 0.0031
    metric: noise_variance
    of: LAR
    at_least: 0.00305
    at_most: 0.00315
    where: {identifiers.*.terms: 10, basis: polynomial}
  - says: With ten terms, FB-LAR has a lower test error than LAR on every pool
    metric: one_step_mse
    lower: FB-LAR
    than: LAR
    where: {identifiers.*.terms: 10}
  - says: Sized by BIC, FB-LAR has a lower test error than LAR and the lasso on every pool
    metric: one_step_mse
    lower: FB-LAR
    than: [LAR, Lasso]
    where: {identifiers.*.terms: auto}
  - says: By BIC, FB-LAR needs fewer terms than LAR on the polynomial, neuro-fuzzy and wavelet pools
    metric: size
    lower: FB-LAR
    than: LAR
    where: {identifiers.*.terms: auto, basis: [polynomial, neuro_fuzzy, wavelet]}
  - says: By BIC, FB-LAR needs fewer terms than LAR on the RBF pool
    metric: size
    lower: FB-LAR
    than: LAR
    where: {identifiers.*.terms: auto, basis: rbf}
    reproduced: false
  - says: By BIC, FB-LAR needs fewer terms than FROLS and two-stage selection
    metric: size
    lower: FB-LAR
    than: [FROLS, Two-stage]
    where: {identifiers.*.terms: auto}
    reproduced: false
  - says: By BIC, two-stage least squares needs fewer terms than FB-LAR, except on the RBF pool
    metric: size
    lower: Two-stage
    than: FB-LAR
    where: {identifiers.*.terms: auto, basis: [polynomial, neuro_fuzzy, wavelet]}
  - says: With ten terms, FB-LAR has a lower test error than FROLS and two-stage selection
    metric: one_step_mse
    lower: FB-LAR
    than: [FROLS, Two-stage]
    where: {identifiers.*.terms: 10}
    reproduced: false
  - says: With ten terms, FB-LAR has a lower test error than matching pursuit
    metric: one_step_mse
    lower: FB-LAR
    than: OMP
    where: {identifiers.*.terms: 10}
    reproduced: false
  - says: With ten terms, FB-LAR has a lower test error than backward elimination
    metric: one_step_mse
    lower: FB-LAR
    than: Elimination
    where: {identifiers.*.terms: 10}
  - says: By BIC, FB-LAR needs fewer terms than matching pursuit
    metric: size
    lower: FB-LAR
    than: OMP
    where: {identifiers.*.terms: auto}
    reproduced: false
  - says: By BIC, FB-LAR needs fewer terms than backward elimination
    metric: size
    lower: FB-LAR
    than: Elimination
    where: {identifiers.*.terms: auto}
  - says: Sized by BIC, FB-LAR follows the second input in free run more closely than LAR
    metric: second_free_run_mse
    lower: FB-LAR
    than: LAR
    where: {identifiers.*.terms: auto}
    reproduced: false
