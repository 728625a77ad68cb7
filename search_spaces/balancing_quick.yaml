# The grid of balancing_paper.yaml on a laptop's network.
parameters:
  features.window: 1024
  features.hop: 1024
  features.mels: 64
  model.activation: relu
  model.filters: [16, 32, 32, 32]
  model.time_pools: []
  model.frequency_pools: [4, 2]
  model.rnn_size: 32
  model.rnn_layers: 1
  model.dropout: 0.1
  model.norm_momentum: 0.1
  train.epochs: 20
  train.steps_per_epoch: 30
  train.batch_strong: 8
  train.batch_weak: 8
  loss.consistency.weight: 0  # the teacher and the unlabeled clips would more than double the time
  optimizer.warmup: 0.1
  optimizer.decay: cosine
  optimizer.lr: 5e-3

  loss.strong.type: {values: [bce, balanced]}
  loss.weak.type: {values: [bce, balanced]}
  pooling.type: {values: [mean, max]}
  model.attention: {values: [none, class]}
baseline: {loss.strong.type: bce, loss.weak.type: bce, pooling.type: mean, model.attention: class}
objectives: {psds1: maximize, psds2: maximize}
sampler: {type: grid}
pruning: null
confirm: {top: all, seeds: 5}
