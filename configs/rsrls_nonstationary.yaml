# Reduced-sensitivity RLS, Signal Processing 91(4), 2011, doi:10.1016/j.sigpro.2010.09.017.
# The excerpt names a time-variant impulse response. That it is a random walk is our reconstruction.
title: "RS-RLS: a sigmoidal plant that drifts"
seed: 1
runs: 200  # assumed
samples: 2000  # assumed
plant: {kind: sigmoid_fir, taps: 10, gain: 1.5, drift: {kind: random_walk, std: 0.0015}}  # assumed
input: {kind: ar1, pole: 0.8}  # assumed
noise: {snr_db: 30}  # assumed
identifiers:  # assumed: the excerpt gives no settings, so every method is tuned on its own runs
  RS-RLS:
    kind: rs_rls
    tune: &rls {forgetting: [0.93, 0.95, 0.96, 0.97, 0.98, 0.99, 0.995]}
  NL-RLS: {kind: nl_rls, tune: *rls}
  Iterated RLS: {kind: iterated_rls, tune: *rls}  # ours
  Inverse RLS: {kind: inverse_rls, tune: *rls}
  Linear RLS: {kind: rls, tune: *rls}
  LMS: {kind: lms, output: tanh, tune: {step: [0.005, 0.01, 0.02, 0.04, 0.08, 0.12, 0.18, 0.27]}}
  NLMS: {kind: nlms, output: tanh, tune: {step: [0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2]}}
  APA: {kind: apa, output: tanh, tune: {step: [0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1], order: [2, 4]}}
claims:
  - says: RS-RLS ends with a lower error than NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: NL-RLS
    reproduced: false
  - says: RS-RLS ends with a lower error than the gradient methods
    metric: steady_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA]
    reproduced: false
  - says: At those settings, RS-RLS converges sooner than the gradient methods
    metric: transient_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA]
