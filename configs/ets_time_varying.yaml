# Shafieezadeh-Abadeh and Kalhor, Evolving Systems 7, 2016, doi:10.1007/s12530-015-9129-1.
# The paper's first experiment. Each sample is predicted, then learnt.
title: "Evolving Takagi-Sugeno: a time-varying plant"
seed: 1
runs: 30  # assumed
samples: 3000  # assumed
plant: {kind: time_varying}  # assumed: the excerpt does not give the plant
input: {kind: sine, period: 100}  # assumed
noise: {std: 0.01}  # assumed
tuning: {runs: 2, metric: one_step_mse, refinements: 3}
identifiers:  # assumed: the excerpt gives no settings
  Evolving TS:
    kind: evolving_ts
    tune: &memory {forgetting: {low: 0.01, high: 1}}
  Untuned: evolving_ts
  Linear rules: {kind: evolving_ts, local: linear, tune: *memory}
  KRLS: {kind: krls, tune: *memory}
  KRLS tracker:
    kind: krls_tracker
    tune: {forgetting: {low: 0.9, high: 1}, width: {low: 0.3, high: 30}, regularization: {low: 1e-8, high: 0.1}}
  Kernel LMS: {kind: klms, tune: {step: {low: 0.1, high: 2}, width: {low: 0.2, high: 50}}}
  Linear RLS: {kind: rls, tune: {forgetting: {low: 0.1, high: 1}}}
  Persistence: persistence
claims:
  - says: The evolving model beats linear rules, kernel LMS and linear RLS
    metric: one_step_mse
    lower: Evolving TS
    than: [Linear rules, Kernel LMS, Linear RLS]
  - says: The evolving model beats a single KRLS
    metric: one_step_mse
    lower: Evolving TS
    than: KRLS
    reproduced: false
  - says: The evolving model beats the KRLS tracker
    metric: one_step_mse
    lower: Evolving TS
    than: KRLS tracker
  - says: "Ours: with default settings it beats persistence"
    metric: one_step_mse
    lower: Untuned
    than: Persistence
