# Our experiment, on the facts in chapters 8 and 13 of Ljung's System Identification. Free-run EMSE is the error of the
# plant's model alone. Without bias it falls in proportion to the samples, and with bias it levels off.
title: "Linear estimators under coloured noise, in open and closed loop"
seed: 1
runs: 40
plant: {kind: transfer_function, b: [0, 1, 0.5], a: [1, -1.5, 0.7]}
input: {kind: white}
noise: {std: 2, colour: {b: [1, -0.3], a: [1, -0.9]}}
evaluate: {protocol: holdout}
sweep:
  plant.feedback: [0, 0.15]
  samples: [500, 2000, 8000]
identifiers:
  ARX: {kind: arx, na: 2, nb: 2, delay: 1}
  Long ARX: {kind: arx, prior: ridge}
  ARMAX: {kind: armax, na: 3, nb: 3, nc: 3, delay: 1}  # the plant and the noise over a common denominator
  OE: {kind: oe, nf: 2, nb: 2, delay: 1}
  BJ: {kind: bj, nf: 2, nb: 2, nc: 1, nd: 1, delay: 1}
  Subspace: {kind: subspace}
claims:
  - says: In open loop ARX is biased and OE is not, so OE ends with under a third of its error
    metric: free_run_emse
    lower: OE
    than: ARX
    ratio: 0.33
    where: {plant.feedback: 0, samples: 8000}
  - says: In closed loop OE is biased and BJ is not, so BJ ends with under a third of its error
    metric: free_run_emse
    lower: BJ
    than: [OE, ARX]
    ratio: 0.33
    where: {plant.feedback: 0.15, samples: 8000}
  - says: So does the subspace method, which is told no orders
    metric: free_run_emse
    lower: Subspace
    than: [OE, ARX]
    ratio: 0.33
    where: {plant.feedback: 0.15, samples: 8000}
  - says: A long ARX model escapes the bias of a short one, in either loop
    metric: free_run_emse
    lower: Long ARX
    than: ARX
    ratio: 0.33
    where: {samples: 8000}
