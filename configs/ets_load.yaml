# Shafieezadeh-Abadeh and Kalhor, Evolving Systems 7, 2016, doi:10.1007/s12530-015-9129-1.
# The paper's third experiment, on another load series: the last two of twelve weeks, half an hour ahead.
# Each sample is predicted, then learnt. Needs: pip install 'sysid-cli[datasets]'
title: "Evolving Takagi-Sugeno: electrical load"
data: {dataset: taylor_load}  # assumed: the excerpt does not give its series
regressors: {y: [1, 2, 3, 47, 48, 49, 335, 336, 337]}  # assumed: the last hours, a day ago and a week ago
tuning: {refinements: 3}
identifiers:  # assumed: the evolving models and KRLS keep their defaults, and the others are tuned
  Evolving TS: evolving_ts
  With calendar:  # ours
    kind: evolving_ts
    regressors: {y: [1, 2, 3, 47, 48, 49, 335, 336, 337], calendar: {hour: 1}}
  Linear rules: {kind: evolving_ts, local: linear}
  KRLS: krls
  KRLS tracker:
    kind: krls_tracker
    tune: {width: {low: 1, high: 300}, regularization: {low: 1e-9, high: 0.1}, forgetting: {low: 0.99, high: 1}}
  Kernel LMS: {kind: klms, tune: {step: {low: 0.05, high: 2}, width: {low: 0.3, high: 30}, quantum: {low: 0, high: 1}}}
  Linear RLS: {kind: rls, tune: {forgetting: {low: 0.9, high: 1}}}
  Persistence: persistence
  Seasonal naive: {kind: seasonal_naive, period: 336}
claims:
  - says: The evolving model beats linear rules, kernel LMS and linear RLS
    metric: one_step_mse
    lower: Evolving TS
    than: [Linear rules, Kernel LMS, Linear RLS]
  - says: The evolving model beats a single KRLS
    metric: one_step_mse
    lower: Evolving TS
    than: KRLS
  - says: The evolving model beats the KRLS tracker
    metric: one_step_mse
    lower: Evolving TS
    than: KRLS tracker
  - says: "Ours: it beats the naive forecasts"
    metric: one_step_mse
    lower: Evolving TS
    than: [Persistence, Seasonal naive]
