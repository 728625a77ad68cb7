# The grid that the tables in this folder hold: 96 configurations of a very small network, each on
# 3 seeds and scored after every epoch. `benchmarks/search.py --record` makes a table of its study.
extends: laptop.yaml
parameters:
  features.sample_rate: 8000
  features.window: 512
  features.hop: 400
  features.mels: 24
  model.filters: [8, 16]
  model.frequency_pools: [2, 3]
  model.rnn_size: 16
  post.frames: 3
  train.clip_seconds: 5
  train.epochs: 5
  train.steps_per_epoch: 12
  train.batch_strong: 8
  loss.weak.weight: 0
  eval.every: 1

  optimizer.lr: {values: [0.003, 0.01, 0.03]}
  optimizer.muon: {values: [false, true]}
  input.scaling: {values: [band_mean, standard]}
  loss.strong.type: {values: [bce, balanced]}
  augment.mixup.probability: {values: [0, 0.5]}
  model.dropout: {values: [0, 0.1]}
baseline:
  optimizer.lr: 0.003
  optimizer.muon: false
  input.scaling: band_mean
  augment.mixup.probability: 0
  model.dropout: 0
sampler: {type: grid}
pruning: null
confirm: {top: all, seeds: 2}
