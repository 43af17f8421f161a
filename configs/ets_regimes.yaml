# Our experiment: a plant with a linear, a curved and a rippled regime, which the input visits in turn, four times over.
# Each sample is predicted, then learnt. The steady error is that of the last round of visits.
title: "Evolving Takagi-Sugeno: a plant with three regimes"
seed: 1
runs: 16
samples: 3000
plant: regimes
noise: {std: 0.01, enters: equation}
tuning: {runs: 2, refinements: 2}
identifiers:  # the plant never jumps, and the width is the starting one where it adapts
  Evolving TS:
    kind: evolving_ts
    follow_jumps: false
    tune: &kernel {width: {low: 0.01, high: 1.5}, regularization: {low: 1e-6, high: 1}}
  Untuned: evolving_ts
  KRLS: {kind: krls, follow_jumps: false, tune: {<<: *kernel, regularization: {low: 1e-9, high: 1000}}}
  KRLS 300: {kind: krls, budget: 300, follow_jumps: false, tune: *kernel}
  KRLS tracker 300: {kind: krls_tracker, budget: 300, forgetting: 1, tune: *kernel}
  Linear rules:
    {kind: evolving_ts, local: linear, max_rules: 50, follow_jumps: false, tune: {radius: {low: 0.01, high: 1}}}
  Kernel LMS: {kind: klms, tune: {step: {low: 0.1, high: 2}, width: {low: 0.02, high: 2}}}
claims:
  - says: The evolving model beats linear rules and kernel LMS
    metric: steady_emse
    lower: Evolving TS
    than: [Linear rules, Kernel LMS]
  - says: It beats a single KRLS with the budget of one rule
    metric: steady_emse
    lower: Evolving TS
    than: KRLS
  - says: It beats a single KRLS with three times that budget
    metric: steady_emse
    lower: Evolving TS
    than: KRLS 300
    reproduced: false
  - says: It beats the KRLS tracker with three times that budget
    metric: steady_emse
    lower: Evolving TS
    than: KRLS tracker 300
    reproduced: false
