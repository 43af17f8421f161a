# Reduced-sensitivity RLS, Signal Processing 91(4), 2011, doi:10.1016/j.sigpro.2010.09.017.
# The excerpt names a time-variant impulse response. That it is a random walk is our reconstruction.
title: "RS-RLS: a sigmoidal plant that drifts"
seed: 1
runs: 2000  # assumed
samples: 2000  # assumed
plant: {kind: sigmoid_fir, taps: 10, gain: 1.5, drift: {kind: random_walk, std: 0.0015}}  # assumed
input: {kind: ar1, pole: 0.8}  # assumed
noise: {snr_db: 30}  # assumed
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
figures:  # to see every filter: sysid plot DIR --set figures.identifiers=[]
  identifiers: [RS-RLS, Exact NL-RLS, Linearised NL-RLS, APA 10, Linear RLS]
  x_limits: [0, 600]
  bands: false
  height_in: 3.6
claims:
  - says: Tuned to follow a drift, RS-RLS converges sooner than exact NL-RLS
    metric: transient_emse
    lower: RS-RLS
    than: Exact NL-RLS
  - says: Tuned to follow a drift, RS-RLS converges sooner than linearised NL-RLS
    metric: transient_emse
    lower: RS-RLS
    than: Linearised NL-RLS
  - says: Tuned to follow a drift, RS-RLS converges sooner than the gradient methods
    metric: transient_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA 4, APA 10]
  - says: Tuned to follow a drift, RS-RLS ends with a lower error than exact NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: Exact NL-RLS
  - says: Tuned to follow a drift, RS-RLS ends with a lower error than linearised NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: Linearised NL-RLS
    reproduced: false
  - says: Tuned to follow a drift, RS-RLS ends with a lower error than the gradient methods
    metric: steady_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA 4, APA 10]
    reproduced: false
  - says: RS-RLS costs the same order of time as RLS, taken as under three times as much
    metric: seconds_per_sample
    lower: RS-RLS
    than: Linear RLS
    ratio: 3
