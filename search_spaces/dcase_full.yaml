# The full-size DCASE 2022 baseline, searched on all four axes. For a GPU cluster.
parameters:
  train.epochs: 200
  pooling.type: {values: [mean, max, linear_softmax, exp_softmax, auto]}
  model.attention: {values: [none, class, time]}
  loss.strong.type: {values: [bce, balanced]}
  loss.weak.type: {values: [bce, balanced]}
  crowd.type: {values: [none, scalar, scale, bias, scale_bias, matrix]}
  loss.strong.weight: {min: 0.25, max: 4, log: true}
  loss.weak.weight: {min: 0.25, max: 4, log: true}
  loss.consistency.weight: {min: 0.5, max: 8, log: true}
baseline: {pooling.type: mean, model.attention: class}
objectives: {psds1: maximize, psds2: maximize}
budget: {trials: 64}
confirm: {top: 4, seeds: auto, runs: 28}
ablate: {runs: 32}
