# The network of quick.yaml with tuned post-processing, and today's blocks, augmentations and losses as axes.
# For a laptop. It needs no download.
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
  train.steps_per_epoch: 60  # twice quick.yaml's, to give augmented and dynamic networks time
  train.batch_strong: 8
  train.batch_weak: 8
  loss.consistency.weight: 0  # the teacher and the unlabeled clips would more than double the time
  optimizer.warmup: 0.1
  optimizer.decay: cosine
  optimizer.lr: 5e-3
  pooling.type: linear_softmax
  model.attention: none
  post.type: tuned

  model.block: {values: [plain, frequency_dynamic]}
  loss.strong.type: {values: [bce, balanced, asymmetric_focal]}
  augment.mixup.probability: {values: [0.5, 1]}
  augment.time_shift.probability: {values: [0, 1]}
  augment.frequency_mask.probability: {values: [0, 0.5]}
  augment.filter.probability: {values: [0, 0.8]}
objectives: {psds1: maximize, psds2: maximize}
sampler: {type: tpe, seed: 0}
budget: {trials: 12}
confirm: {top: 2, seeds: 3}
