# An echo canceller: a sparse path of 256 taps, a coloured input, and impulses such as a near-end talker makes.
# At sample 8,000 the path changes its sign. For a measured path and real speech, use
#   plant: {kind: fir, weights: echo.txt}
#   input: {kind: file, file: speech.wav, std: 1}
title: Echo cancellation with impulsive noise and a path that changes
runs: 100
samples: 24000
plant: {kind: fir, taps: 256, delay: 32, decay: 16, drift: {kind: flip, at: 8000}}
input: {kind: filtered, b: [1], a: [1, -0.6, 0.2]}
noise: {snr_db: 30, impulses: {rate: 0.01, ratio_db: 40}}
regressors: {u: "0:256"}
identifiers:
  NLMS: nlms
  IPNLMS: ipnlms
  MCC: mcc
claims:
  - {says: MCC ends at least 10 dB under NLMS, metric: steady_nmsd, lower: MCC, than: NLMS, by_db: 10}
figures:
  width_in: 3.5
  curves: [nmsd]
  columns: [after_change_emse, steady_nmsd]
  y_limits: [-40, 15]
  inset: {x_limits: [8000, 9500]}
