# Reduced-sensitivity RLS, Signal Processing 91(4), 2011, doi:10.1016/j.sigpro.2010.09.017.
# The abrupt change is our reconstruction of the paper's third situation.
title: "RS-RLS: a sigmoidal plant that changes abruptly"
seed: 1
runs: 6000  # assumed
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
    tune: &rls {forgetting: {low: 0.3, high: 1}}
  Exact NL-RLS: {kind: inverse_rls, tune: *rls}  # inverts the tanh: the reading that fits the excerpt
  Linearised NL-RLS: {kind: nl_rls, tune: *rls}  # expands the tanh: the other reading
  Iterated RLS: {kind: iterated_rls, tune: *rls}  # ours
  LMS: {kind: lms, output: tanh, tune: {step: {low: 0.001, high: 2}}}
  NLMS:
    kind: nlms
    output: tanh
    tune: &normalised {step: {low: 0.01, high: 100}, regularization: {low: 1e-3, high: 1000}}
  APA 10: {kind: apa, output: tanh, order: 10, tune: *normalised}  # as many samples at once as there are taps
  Linear RLS: {kind: rls, tune: *rls}
  APA 4: {kind: apa, output: tanh, order: 4, tune: *normalised}
  Iterated RLS, restart: {kind: iterated_rls, restart: true, tune: *rls}  # ours
  RS-RLS, λ 0.98: {kind: rs_rls, forgetting: 0.98}
claims:
  - says: After an abrupt change, RS-RLS recovers sooner than exact NL-RLS
    metric: after_change_emse
    lower: RS-RLS
    than: Exact NL-RLS
    where: {tuning.metric: after_change_emse}
  - says: After an abrupt change, RS-RLS recovers sooner than linearised NL-RLS
    metric: after_change_emse
    lower: RS-RLS
    than: Linearised NL-RLS
    where: {tuning.metric: after_change_emse}
  - says: After an abrupt change, RS-RLS recovers sooner than the gradient methods
    metric: after_change_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA 4, APA 10]
    where: {tuning.metric: after_change_emse}
  - says: After an abrupt change, RS-RLS ends with a lower error than exact NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: Exact NL-RLS
    where: {tuning.metric: steady_emse}
  - says: After an abrupt change, RS-RLS ends with a lower error than linearised NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: Linearised NL-RLS
    where: {tuning.metric: steady_emse}
  - says: After an abrupt change, RS-RLS ends with a lower error than the gradient methods
    metric: steady_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA 4, APA 10]
    where: {tuning.metric: steady_emse}
  - says: "Ours: with restart, iterated RLS is back under the noise in a quarter of the samples of RS-RLS"
    metric: samples_to_floor
    lower: Iterated RLS, restart
    than: [RS-RLS, "RS-RLS, λ 0.98"]
    ratio: 0.25
    where: {tuning.metric: steady_emse}
  - says: "Ours: with restart, iterated RLS ends at least 6 dB below RS-RLS at λ 0.98"
    metric: steady_emse
    lower: Iterated RLS, restart
    than: RS-RLS, λ 0.98
    by_db: 6
    where: {tuning.metric: steady_emse}
