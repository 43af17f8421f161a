# Narendra and Parthasarathy, IEEE Trans. Neural Networks 1(1), 1990: examples 1 to 4.
title: "Neural identification: Narendra and Parthasarathy's plants"
seed: 1
runs: 9  # assumed
samples: 1000  # assumed
plant: {kind: narendra}  # each example is trained on its own uniform input
evaluate: {protocol: holdout, test_samples: 500}  # assumed
cases:
  Example 1:
    plant.example: 1
    identifiers.*.known: {"y[k-1]": 0.3, "y[k-2]": 0.6}  # assumed: only the function of the input is unknown
    evaluate.test_input:
      kind: piecewise
      parts:
        - {start: 0, signal: {kind: sine, period: 250}}
        - {start: 250, signal: {kind: multisine, periods: [250, 25]}}
  Example 2:
    plant.example: 2
    evaluate.test_input: {kind: sine, period: 25}
    evaluate.test_samples: 100
  Example 3:
    plant.example: 3
    evaluate.test_input: {kind: multisine, periods: [25, 10]}
    evaluate.test_samples: 100
  Example 4:
    plant.example: 4
    evaluate.test_samples: 800
    evaluate.test_input:
      kind: piecewise
      parts:
        - {start: 0, signal: {kind: sine, period: 250}}
        - {start: 500, signal: {kind: multisine, periods: [250, 25], amplitudes: [0.8, 0.2]}}
identifiers:
  Layers 20-10: {kind: mlp, hidden: [20, 10], epochs: 150}
  Scale 10: {kind: mlp, hidden: [20, 10], scale: 10, epochs: 150}
  Default: {kind: mlp}
claims:
  - {says: a, metric: free_run_ndei, of: Layers 20-10, at_most: 0.05, statistic: median}
  - {says: a, metric: free_run_ndei, of: Scale 10, at_most: 0.05, statistic: median}
  - {says: a, metric: free_run_ndei, of: Default, at_most: 0.05, statistic: median}
