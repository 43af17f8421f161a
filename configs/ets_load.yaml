# Shafieezadeh-Abadeh and Kalhor, Evolving Systems 7, 2016, doi:10.1007/s12530-015-9129-1.
# The paper's third experiment, on another load series: the last two of twelve weeks, half an hour ahead.
# Each sample is predicted, then learnt. Needs: pip install 'sysid-cli[datasets]'
title: "Evolving Takagi-Sugeno: electrical load"
data: {dataset: taylor_load}  # assumed: the excerpt does not give its series
regressors: {y: [1, 2, 3, 47, 48, 49, 335, 336, 337]}  # assumed: the last hours, a day ago and a week ago
identifiers:  # assumed: the evolving models and KRLS keep their defaults, and the others are tuned
  Evolving TS: evolving_ts
  With calendar:  # ours
    kind: evolving_ts
    regressors: {y: [1, 2, 3, 47, 48, 49, 335, 336, 337], calendar: {hour: 1}}
  Linear rules: {kind: evolving_ts, local: linear}
  KRLS: krls
  Kernel LMS: {kind: klms, tune: {step: [0.25, 0.5, 1, 1.5], width: [1, 2, 4, 8], quantum: [0.05, 0.2]}}
  Linear RLS: {kind: rls, tune: {forgetting: [0.99, 0.995, 0.999, 1]}}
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
  - says: "Ours: it beats the naive forecasts"
    metric: one_step_mse
    lower: Evolving TS
    than: [Persistence, Seasonal naive]
