# Our own comparison, from no source: all four families on every simulated plant.
# Each family gets the same lags, the same data and the same tuning runs.
title: "Showdown: which method to choose when"
seed: 1
runs: 20
samples: 1000
noise: {enters: equation}  # so the error against the noise-free output measures the model alone
evaluate: {protocol: holdout, train: 500}
tuning: {metric: one_step_mse, runs: 3, refinements: 1}
identifiers:
  RLS filters: {kind: rls, tune: {kind: [rls, rs_rls, iterated_rls]}, forgetting: 1}
  Sparse NARX:
    kind: fb_lar
    max_terms: 40
    tune:
      kind: [fb_lar, two_stage]
      basis:
        - {kind: polynomial, degree: 1}
        - {kind: polynomial, degree: 2}
        - {kind: polynomial, degree: 3}
        - {kind: polynomial, degree: 4}
        - {kind: polynomial, degree: 6}  # time bounds it: ten regressors already give 8,007 terms
        - {kind: rbf}
  Neural network: {kind: mlp, tune: {hidden: [[1], [2], [6], [16], [32]]}}
  Evolving TS: {kind: evolving_ts, tune: {kind: [krls, evolving_ts]}}
sweep:
  case:
    - {name: saturating FIR, plant: sigmoid_fir, input: {kind: ar1, pole: 0.8}}
    - {name: polynomial, plant: {kind: equation, equation: "0.5*y[k-1] + 0.8*u[k-2] + 0.3*u[k-1]*y[k-1]"}}
    - {name: Hong, plant: hong, input: uniform}
    - {name: textbook, plant: textbook}
    - {name: Narendra 1, plant: {kind: narendra, example: 1}}
    - {name: Narendra 2, plant: {kind: narendra, example: 2}}
    - {name: Narendra 3, plant: {kind: narendra, example: 3}}
    - {name: Narendra 4, plant: {kind: narendra, example: 4}}
    - {name: Mackey-Glass, plant: mackey_glass, regressors: {y: [1, 7, 13, 19], ahead: 6}}
    # Plants that change are learnt sample by sample, which selection of terms cannot do.
    - name: drifting FIR
      plant: {kind: sigmoid_fir, drift: random_walk}
      input: {kind: ar1, pole: 0.8}
      <<: &online
        samples: 3000
        evaluate: {protocol: prequential, train: 300}
        identifiers:
          RLS filters: {kind: rls, restart: true, tune: {kind: [rls, iterated_rls], forgetting: {low: 0.1, high: 1}}}
          Neural network:
            {kind: mlp, training: adam, tune: {hidden: [[1], [4], [16], [48]], step: {low: 0.0001, high: 0.3}}}
          Evolving TS: {kind: evolving_ts, tune: {kind: [krls, evolving_ts], forgetting: {low: 0.1, high: 1}}}
    - {name: switching FIR, plant: {kind: sigmoid_fir, drift: abrupt}, input: {kind: ar1, pole: 0.8}, <<: *online}
    - {name: time-varying, plant: time_varying, input: uniform, <<: *online}
  noise.snr_db: [20, 40]
figures: {columns: [one_step_emse]}
# These claims sum up the results, and were written after them.
claims:
  - says: For a filter behind a saturation, fixed or changing, choose the RLS filters
    metric: one_step_emse
    statistic: median
    lower: RLS filters
    than: [Neural network, Evolving TS]
    where: {case: [saturating FIR, drifting FIR, switching FIR]}
  - says: For a plant that is a polynomial, choose sparse NARX
    metric: one_step_emse
    lower: Sparse NARX
    than: [RLS filters, Neural network, Evolving TS]
    where: {case: [polynomial, Narendra 1]}
  - says: For a smooth plant that is no polynomial, with little noise, choose the neural network
    metric: one_step_emse
    lower: Neural network
    than: [RLS filters, Sparse NARX, Evolving TS]
    where: {case: [textbook, Narendra 2, Narendra 3, Narendra 4], noise.snr_db: 40}
    reproduced: false  # on Narendra 4, a sparse polynomial of degree 6 does as well
  - says: For a nonlinear plant with feedback that changes over time, choose the evolving model
    metric: one_step_emse
    lower: Evolving TS
    than: [RLS filters, Neural network]
    where: {case: time-varying}
