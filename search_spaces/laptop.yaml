# The small network and its recipe, with nothing searched. The other laptop spaces extend it.
parameters:
  features.window: 1024
  features.hop: 512
  features.mels: 48
  input.scaling: band_mean
  model.activation: relu
  model.filters: [16, 32, 32]
  model.time_pools: [2]
  model.frequency_pools: [4, 3, 2]
  model.rnn_size: 48
  model.rnn_layers: 1
  model.dropout: 0
  model.norm_momentum: 0.1
  train.epochs: 10
  train.steps_per_epoch: 20
  train.batch_strong: 6
  train.batch_weak: 3
  loss.weak.weight: 0.25
  train.start_at_prior: true
  loss.consistency.weight: 0  # the teacher and the unlabeled clips would more than double the time
  optimizer.muon: true
  optimizer.lr: 1e-2
  augment.mixup.probability: 0
  optimizer.warmup: 0.05
  optimizer.decay: cosine
