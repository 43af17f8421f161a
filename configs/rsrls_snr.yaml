# Reduced-sensitivity RLS, Signal Processing 91(4), 2011, doi:10.1016/j.sigpro.2010.09.017.
# Our extension: the stationary plant from 10 to 50 dB, with mild and heavy saturation.
title: "RS-RLS: noise level and saturation"
seed: 1
runs: 500  # assumed
samples: 2000  # assumed
plant: {kind: sigmoid_fir, taps: 10}  # assumed
input: {kind: ar1, pole: 0.8}  # assumed
sweep:
  plant.gain: [1, 2.5]
  noise.snr_db: [10, 20, 30, 50]
  tuning.metric: [steady_emse, transient_emse]  # speed and final error pull settings apart, so each gets its own
tuning: {runs: 512}  # a few runs in a hundred can lock linearised NL-RLS in saturation, and 128 may hold none of them
identifiers:  # assumed: the excerpt gives no settings, so every method is tuned on its own runs
  RS-RLS:
    kind: rs_rls
    tune: &rls {forgetting: {low: 0.3, high: 1}, regularization: {low: 1e-8, high: 1e4}}
  Exact NL-RLS: {kind: inverse_rls, tune: *rls}  # inverts the tanh: the reading that fits the excerpt
  Linearised NL-RLS: {kind: nl_rls, tune: *rls}  # expands the tanh: the other reading
  Iterated RLS: {kind: iterated_rls, tune: *rls}  # ours
  LMS: {kind: lms, output: tanh, tune: {step: {low: 0.001, high: 2}}}
  NLMS:
    kind: nlms
    output: tanh
    tune: {step: {low: 0.01, high: 30}, regularization: {low: 1e-3, high: 1e5}}
  APA 10:  # as many samples at once as there are taps
    kind: apa
    output: tanh
    order: 10
    tune: {step: {low: 0.001, high: 100}, regularization: {low: 1e-3, high: 1000}}
claims:
  - says: At 30 and 50 dB, RS-RLS converges sooner than exact NL-RLS
    metric: transient_emse
    lower: RS-RLS
    than: Exact NL-RLS
    where: {tuning.metric: transient_emse, noise.snr_db: [30, 50]}
  - says: At 30 and 50 dB, RS-RLS converges sooner than linearised NL-RLS
    metric: transient_emse
    lower: RS-RLS
    than: Linearised NL-RLS
    where: {tuning.metric: transient_emse, noise.snr_db: [30, 50]}
  - says: At 30 and 50 dB, RS-RLS converges sooner than the gradient methods
    metric: transient_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA 10]
    where: {tuning.metric: transient_emse, noise.snr_db: [30, 50]}
  - says: At 30 and 50 dB, RS-RLS ends with a lower error than exact NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: Exact NL-RLS
    where: {tuning.metric: steady_emse, noise.snr_db: [30, 50]}
  - says: At 30 and 50 dB, RS-RLS ends with a lower error than linearised NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: Linearised NL-RLS
    where: {tuning.metric: steady_emse, noise.snr_db: [30, 50]}
    reproduced: false
  - says: At 30 and 50 dB, RS-RLS ends with a lower error than the gradient methods
    metric: steady_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA 10]
    where: {tuning.metric: steady_emse, noise.snr_db: [30, 50]}
  - says: At 10 and 20 dB, RS-RLS converges sooner than exact NL-RLS
    metric: transient_emse
    lower: RS-RLS
    than: Exact NL-RLS
    where: {tuning.metric: transient_emse, noise.snr_db: [10, 20]}
  - says: At 10 and 20 dB, RS-RLS converges sooner than linearised NL-RLS
    metric: transient_emse
    lower: RS-RLS
    than: Linearised NL-RLS
    where: {tuning.metric: transient_emse, noise.snr_db: [10, 20]}
    reproduced: false
  - says: At 10 and 20 dB, RS-RLS converges sooner than the gradient methods
    metric: transient_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA 10]
    where: {tuning.metric: transient_emse, noise.snr_db: [10, 20]}
    reproduced: false
  - says: At 10 and 20 dB, RS-RLS ends with a lower error than exact NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: Exact NL-RLS
    where: {tuning.metric: steady_emse, noise.snr_db: [10, 20]}
    reproduced: false
  - says: At 10 and 20 dB, RS-RLS ends with a lower error than linearised NL-RLS
    metric: steady_emse
    lower: RS-RLS
    than: Linearised NL-RLS
    where: {tuning.metric: steady_emse, noise.snr_db: [10, 20]}
    reproduced: false
  - says: At 10 and 20 dB, RS-RLS ends with a lower error than the gradient methods
    metric: steady_emse
    lower: RS-RLS
    than: [LMS, NLMS, APA 10]
    where: {tuning.metric: steady_emse, noise.snr_db: [10, 20]}
    reproduced: false
