# The grid of balancing_paper.yaml on a laptop's network.
extends: laptop.yaml
parameters:
  loss.weak.weight: 1  # as in the paper

  loss.strong.type: {values: [bce, balanced]}
  loss.weak.type: {values: [bce, balanced]}
  pooling.type: {values: [mean, max]}
  model.attention: {values: [none, class]}
baseline: {loss.strong.type: bce, loss.weak.type: bce, pooling.type: mean, model.attention: class}
objectives: {psds1: maximize, psds2: maximize}
sampler: {type: grid}
pruning: null
confirm: {top: all, seeds: auto, runs: 80}
