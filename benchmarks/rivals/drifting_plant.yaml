# The experiment of rsrls_nonstationary with lists under `tune`, so that a script can try the very same settings.
title: "RS-RLS: a sigmoidal plant that drifts"
seed: 1
runs: 200
samples: 2000
plant: {kind: sigmoid_fir, taps: 10, gain: 1.5, drift: {kind: random_walk, std: 0.0015}}
input: {kind: ar1, pole: 0.8}
noise: {snr_db: 30}
identifiers:
  RS-RLS:
    kind: rs_rls
    tune: &rls {forgetting: [0.93, 0.95, 0.96, 0.97, 0.98, 0.99, 0.995]}
  Linearised NL-RLS: {kind: nl_rls, tune: *rls}
  Iterated RLS: {kind: iterated_rls, tune: *rls}
  Exact NL-RLS: {kind: inverse_rls, tune: *rls}
  Linear RLS: {kind: rls, tune: *rls}
  LMS: {kind: lms, output: tanh, tune: {step: [0.005, 0.01, 0.02, 0.04, 0.08, 0.12, 0.18, 0.27]}}
  NLMS: {kind: nlms, output: tanh, tune: {step: [0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2]}}
  APA: {kind: apa, output: tanh, tune: {step: [0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1], order: [2, 4]}}
