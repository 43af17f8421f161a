# Narendra and Parthasarathy, IEEE Trans. Neural Networks 1(1), 1990: examples 1 to 4.
title: "Neural identification: Narendra and Parthasarathy's plants"
seed: 1
runs: 12  # assumed
samples: 1000  # assumed
plant: {kind: narendra}  # each example is trained on its own uniform input
evaluate: {protocol: holdout, test_samples: 500}  # assumed
sweep:
  case:
    - &first
      name: Example 1
      plant.example: 1
      identifiers.*.known: {"y[k-1]": 0.3, "y[k-2]": 0.6}  # assumed: only the function of the input is unknown
      evaluate.test_input:
        kind: piecewise
        parts:
          - {start: 0, signal: {kind: sine, period: 250}}
          - {start: 250, signal: {kind: multisine, periods: [250, 25]}}
    - {<<: *first, name: Example 1 on ±2, input: {kind: uniform, low: -2, high: 2}}  # ours: it covers the test input
    - name: Example 2
      plant.example: 2
      evaluate.test_input: {kind: sine, period: 25}
      evaluate.test_samples: 100
    - name: Example 3
      plant.example: 3
      evaluate.test_input: {kind: multisine, periods: [25, 10]}
      evaluate.test_samples: 100
    - name: Example 4
      plant.example: 4
      evaluate.test_samples: 800
      evaluate.test_input:
        kind: piecewise
        parts:
          - {start: 0, signal: {kind: sine, period: 250}}
          - {start: 500, signal: {kind: multisine, periods: [250, 25], amplitudes: [0.8, 0.2]}}
identifiers:
  Paper 20-10: {kind: mlp, hidden: [20, 10], linear: false, epochs: 150}  # the layers are the paper's; the trainer is ours
  Default: {kind: mlp}
  # Ours, for example 1, whose test input is twice as large as its training input. Small signals keep each tanh
  # close to a cubic. The scale comes from the training range alone: trained on ±0.5 and scored on ±1, 1.5 was
  # the best of 0.5, 1.5, 5, 15 and 50, and here the signals are twice as large.
  Smooth: {kind: mlp, scale: 3, decay: 0, epochs: 500}
claims:
  - says: The paper's network follows examples 2, 3 and 4 in free run, with an NDEI of at most 0.05
    metric: free_run_ndei
    of: Paper 20-10
    at_most: 0.05
    statistic: median
    where: {case: [Example 2, Example 3, Example 4]}
  - says: "Ours: it follows example 1 once its training input covers the test input"
    metric: free_run_ndei
    of: Paper 20-10
    at_most: 0.05
    statistic: median
    where: {case: Example 1 on ±2}
  - says: It follows example 1 after training on ±1 only
    metric: free_run_ndei
    of: Paper 20-10
    at_most: 0.05
    statistic: median
    where: {case: Example 1}
    reproduced: false
  - says: The smooth network follows example 1 in free run, with an NDEI of at most 0.05
    metric: free_run_ndei
    of: Smooth
    at_most: 0.05
    statistic: median
    where: {case: Example 1}
