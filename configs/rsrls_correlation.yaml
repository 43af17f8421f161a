# Reduced-sensitivity RLS, Signal Processing 91(4), 2011, doi:10.1016/j.sigpro.2010.09.017.
# The paper says that gradient methods suffer from correlated input. The sweep is ours.
title: "RS-RLS: correlated input"
seed: 1
runs: 200  # assumed
samples: 2000  # assumed
plant: {kind: sigmoid_fir, taps: 10, gain: 1.5}  # assumed
input: {kind: ar1}  # assumed
noise: {snr_db: 30}  # assumed
sweep:
  input.pole: [0, 0.5, 0.8, 0.9, 0.95]
  tuning.metric: [steady_emse, transient_emse]  # speed and final error pull settings apart, so each gets its own
tuning: {runs: 128}  # rare bad runs rule the early error, so tuning needs many
identifiers:  # assumed: the excerpt gives no settings, so every method is tuned on its own runs
  RS-RLS:
    kind: rs_rls
    tune: &rls {forgetting: [0.95, 0.99, 0.995, 0.999, 1], regularization: [0.003, 0.01, 0.03, 0.1, 0.3]}
  NL-RLS: {kind: nl_rls, tune: *rls}
  Iterated RLS: {kind: iterated_rls, tune: *rls}  # ours
  Inverse RLS: {kind: inverse_rls, tune: *rls}
  Linear RLS: {kind: rls, tune: *rls}
  LMS: {kind: lms, output: tanh, tune: {step: [0.005, 0.01, 0.02, 0.04, 0.08, 0.12, 0.18, 0.27]}}
  NLMS: {kind: nlms, output: tanh, tune: {step: [0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2]}}
  APA: {kind: apa, output: tanh, tune: {step: [0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1], order: [2, 4]}}
claims:
  - says: RS-RLS converges sooner than NL-RLS
    metric: transient_emse
    lower: RS-RLS
    than: NL-RLS
    where: {tuning.metric: transient_emse}
  - says: RS-RLS converges sooner than the gradient methods
    metric: transient_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA]
    where: {tuning.metric: transient_emse}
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
