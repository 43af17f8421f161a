# Reduced-sensitivity RLS, Signal Processing 91(4), 2011, doi:10.1016/j.sigpro.2010.09.017.
# The abrupt change is our reconstruction of the paper's third situation.
title: "RS-RLS: a sigmoidal plant that changes abruptly"
seed: 1
runs: 200  # assumed
samples: 2000  # assumed
plant: {kind: sigmoid_fir, taps: 10, gain: 1.5, drift: {kind: abrupt, at: 1000}}  # assumed
input: {kind: ar1, pole: 0.8}  # assumed
noise: {snr_db: 30}  # assumed
sweep:
  tuning.metric: [steady_emse, after_change_emse]  # speed and final error pull settings apart, so each gets its own
tuning: {runs: 128}  # rare bad runs rule the early error, so tuning needs many
identifiers:  # assumed: the excerpt gives no settings, so every method is tuned on its own runs
  RS-RLS:
    kind: rs_rls
    tune: &rls {forgetting: [0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.97, 0.98, 0.985, 0.99, 0.999]}
  NL-RLS: {kind: nl_rls, tune: *rls}
  Iterated RLS: {kind: iterated_rls, tune: *rls}  # ours
  Inverse RLS: {kind: inverse_rls, tune: *rls}
  Linear RLS: {kind: rls, tune: *rls}
  LMS: {kind: lms, output: tanh, tune: {step: [0.005, 0.01, 0.02, 0.04, 0.08, 0.12, 0.18, 0.27]}}
  NLMS: {kind: nlms, output: tanh, tune: {step: [0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2]}}
  APA: {kind: apa, output: tanh, tune: {step: [0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1], order: [2, 4]}}
  Iterated RLS, restart: {kind: iterated_rls, restart: true, tune: *rls}  # ours
  RS-RLS, λ 0.98: {kind: rs_rls, forgetting: 0.98}
claims:
  - says: RS-RLS recovers sooner than NL-RLS
    metric: after_change_emse
    lower: RS-RLS
    than: NL-RLS
    where: {tuning.metric: after_change_emse}
  - says: RS-RLS recovers sooner than the gradient methods
    metric: after_change_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA]
    where: {tuning.metric: after_change_emse}
  - says: RS-RLS ends with a lower error than NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: NL-RLS
    where: {tuning.metric: steady_emse}
    reproduced: false
  - says: RS-RLS ends with a lower error than the gradient methods
    metric: steady_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA]
    where: {tuning.metric: steady_emse}
  - says: "Ours: with restart, iterated RLS is back under the noise in a quarter of the samples of RS-RLS"
    metric: samples_to_floor
    lower: Iterated RLS, restart
    than: [RS-RLS, "RS-RLS, λ 0.98"]
    ratio: 0.25
    reproduced: false
    where: {tuning.metric: steady_emse}
  - says: "Ours: with restart, iterated RLS ends at least 6 dB below RS-RLS at λ 0.98"
    metric: steady_emse
    lower: Iterated RLS, restart
    than: RS-RLS, λ 0.98
    by_db: 6
    where: {tuning.metric: steady_emse}
