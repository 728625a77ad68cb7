# A small network on your own data, searched on all four axes. For a laptop.
extends: laptop.yaml
parameters:
  pooling.type: {values: [mean, max, linear_softmax, exp_softmax, auto]}
  model.attention: {values: [none, class, time]}
  loss.strong.type: {values: [bce, balanced]}
  loss.weak.type: {values: [bce, balanced]}
  crowd.type: {values: [none, scalar, scale, bias, scale_bias, matrix]}
  loss.weak.weight: {min: 0.05, max: 2, log: true}
  optimizer.lr: {min: 4e-3, max: 2e-2, log: true}
baseline: {pooling.type: mean, model.attention: class, loss.weak.weight: 0.25, optimizer.lr: 1e-2}
objectives: {psds1: maximize, psds2: maximize}
budget: {trials: 16}
confirm: {top: 4, seeds: auto, runs: 28}
ablate: {runs: 32}
