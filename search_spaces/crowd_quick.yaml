# Six crowd layers against three plain ways of using several annotators. For a laptop.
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
  train.epochs: 15
  train.steps_per_epoch: 30
  train.batch_strong: 12
  loss.consistency.weight: 0
  optimizer.lr: 5e-3
  optimizer.warmup: 0.1
  optimizer.decay: cosine
  eval.segment: 0.2

  crowd.type: {values: [none, majority, soft, scalar, scale, bias, scale_bias, matrix, reliability]}
baseline: {crowd.type: none}
objectives: {segment_f1_micro: maximize}
sampler: {type: grid}
pruning: null
confirm: {top: all, seeds: 5}
