# A small network on your own data, searched on all four axes. For a laptop.
parameters:
  features.window: 1024
  features.hop: 512
  features.mels: 64
  model.activation: relu
  model.filters: [16, 32, 32, 32]
  model.time_pools: [2]
  model.frequency_pools: [4, 2]
  model.rnn_size: 48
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

  pooling.type: {values: [mean, max, linear_softmax, exp_softmax, auto]}
  model.attention: {values: [none, class, time]}
  loss.strong.type: {values: [bce, balanced]}
  loss.weak.type: {values: [bce, balanced]}
  crowd.type: {values: [none, scalar, scale, bias, scale_bias, matrix]}
  loss.weak.weight: {min: 0.25, max: 4, log: true}
  optimizer.lr: {min: 2e-3, max: 1e-2, log: true}
baseline: {pooling.type: mean, model.attention: class, optimizer.lr: 5e-3}
objectives: {psds1: maximize, psds2: maximize}
sampler: {type: tpe, seed: 0}
budget: {trials: 16}
confirm: {top: 2, seeds: 3}
