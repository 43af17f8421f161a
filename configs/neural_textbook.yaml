# Nguyen, Prasad, Walker and Walker, A First Course in Fuzzy and Neural Control, section 6.5.2.
title: "Neural identification: the textbook's example"
seed: 1
runs: 20  # assumed: the book shows one run
samples: 302  # the first two are lags, which leaves 300 to train on
plant: {kind: textbook}
input: {kind: uniform, low: -2, high: 2}
evaluate:
  protocol: holdout
  test_samples: 500
  test_input: {kind: uniform, low: -2, high: 2}  # ours: fresh random input
  second_input:  # reconstructed: the book's test, which drives the output beyond its training range
    kind: piecewise
    parts:
      - {start: 0, signal: {kind: sine, period: 100, amplitude: 2, phase: 90}}
      - {start: 201, signal: {kind: sine, period: 20, amplitude: 1.2}}
identifiers:
  Book 2-1-10-1:  # layers and scale are the book's; tanh units, the trainer, epochs and goal are reconstructed
    kind: mlp
    known: {"u[k-1]": 1}
    hidden: [1, 10]
    linear: false
    output: tanh
    scale: 20
    epochs: 500
    goal: 0.0005
    tolerance: 0
    decay: 0
  Default: {kind: mlp}  # ours: it is not told how the input enters
  Default, u known: {kind: mlp, known: {"u[k-1]": 1}}
  Backpropagation:
    {kind: mlp, known: {"u[k-1]": 1}, training: backprop, epochs: 2000, tune: {step: {low: 0.03, high: 3}}}
  Adam: {kind: mlp, known: {"u[k-1]": 1}, training: adam, epochs: 2000, tune: {step: {low: 0.0003, high: 0.3}}}
tuning: {runs: 4, refinements: 2}
claims:
  - says: The book's network reaches its goal of 0.0005, which is 0.2 in the plant's units
    metric: train_mse
    of: Book 2-1-10-1
    at_most: 0.2
    statistic: median
  - says: The book's network gives the same output as the plant, taken as a one-step NDEI of at most 0.05 on its test
    metric: second_ndei
    of: Book 2-1-10-1
    at_most: 0.05
    statistic: median
    reproduced: false
  - says: The default network has a one-step MSE of at most 0.000025 on fresh random input
    metric: one_step_mse
    of: Default
    at_most: 0.000025
    statistic: median
  - says: Levenberg-Marquardt ends with less than a tenth of the error of backpropagation and of Adam
    metric: one_step_mse
    lower: Default, u known
    than: [Backpropagation, Adam]
    ratio: 0.1
    statistic: median
