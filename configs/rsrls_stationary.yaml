# Reduced-sensitivity RLS, Signal Processing 91(4), 2011, doi:10.1016/j.sigpro.2010.09.017.
# The paper's first situation.
title: "RS-RLS: a stationary sigmoidal plant"
seed: 1
runs: 2000  # assumed
samples: 2000  # assumed
plant: {kind: sigmoid_fir, taps: 10, gain: 1.5}  # assumed
input: {kind: ar1, pole: 0.8}  # assumed
noise: {snr_db: 30}  # assumed
sweep:
  tuning.metric: [steady_emse, transient_emse]  # speed and final error pull settings apart, so each gets its own
tuning: {runs: 128}  # rare bad runs rule the early error, so tuning needs many
identifiers:  # assumed: the excerpt gives no settings, so every method is tuned on its own runs
  RS-RLS:
    kind: rs_rls
    tune: &rls {forgetting: {low: 0.3, high: 1}, regularization: {low: 1e-4, high: 100}}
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
claims:
  - says: On a fixed plant, RS-RLS converges sooner than exact NL-RLS
    metric: transient_emse
    lower: RS-RLS
    than: Exact NL-RLS
    where: {tuning.metric: transient_emse}
  - says: On a fixed plant, RS-RLS converges sooner than linearised NL-RLS
    metric: transient_emse
    lower: RS-RLS
    than: Linearised NL-RLS
    where: {tuning.metric: transient_emse}
  - says: On a fixed plant, RS-RLS converges sooner than the gradient methods
    metric: transient_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA 4, APA 10]
    where: {tuning.metric: transient_emse}
  - says: On a fixed plant, RS-RLS ends with a lower error than exact NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: Exact NL-RLS
    where: {tuning.metric: steady_emse}
  - says: On a fixed plant, RS-RLS ends with a lower error than linearised NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: Linearised NL-RLS
    where: {tuning.metric: steady_emse}
  - says: On a fixed plant, RS-RLS ends with a lower error than the gradient methods
    metric: steady_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA 4, APA 10]
    where: {tuning.metric: steady_emse}
  - says: "Ours: iterated RLS ends with a lower error than RS-RLS"
    metric: steady_emse
    lower: Iterated RLS
    than: RS-RLS
    where: {tuning.metric: steady_emse}
