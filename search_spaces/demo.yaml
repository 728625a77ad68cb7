# A whole study in under two minutes, on a small corpus that sedstudy synthesises.
# It needs no data and no download.
extends: laptop.yaml
data: demo
parameters:
  features.sample_rate: 8000
  features.window: 512
  features.hop: 400
  features.mels: 24
  model.filters: [8, 16]
  model.frequency_pools: [2, 3]
  model.rnn_size: 16
  post.frames: 3
  train.clip_seconds: 4
  train.epochs: 6
  train.steps_per_epoch: 12
  train.batch_strong: 8
  train.batch_weak: 8

  pooling.type: {values: [mean, max, linear_softmax, exp_softmax, auto]}
  model.attention: {values: [none, class, time]}
  loss.strong.type: {values: [bce, balanced]}
  loss.weak.type: {values: [bce, balanced]}
  loss.weak.weight: {min: 0.25, max: 4, log: true}
  crowd.type: {values: [none, scale_bias, matrix]}
  optimizer.lr: {min: 2e-3, max: 3e-2, log: true}
baseline: {optimizer.lr: 2e-3}
objectives: {psds1: maximize, psds2: maximize}
budget: {trials: 14}
confirm: {top: 3, seeds: auto, runs: 28}
ablate: {runs: 32}
