# Koga, Bando and Imoto's experiment: no crowd layer, their layer as written, and the same layer on logits.
parameters:
  features.sample_rate: 44100
  features.window: 1764
  features.hop: 882
  features.mels: 40
  # The paper gives no layer sizes.
  model.activation: relu
  model.filters: [128, 128, 128]
  model.time_pools: []
  model.frequency_pools: [5, 2, 2]
  model.rnn_size: 32
  model.rnn_layers: 1
  model.dropout: 0.5
  model.norm_momentum: 0.1
  train.epochs: 300
  train.batch_strong: 128
  train.crowd_unit: annotation
  optimizer.algorithm: adamw
  optimizer.lr: 1e-4
  optimizer.weight_decay: 1e-5
  optimizer.warmup: 0
  loss.weak.weight: 0
  loss.consistency.weight: 0
  augment.mixup.probability: 0
  post.frames: 1
  eval.segment: 0.2
  eval.thresholds: 0.5
  eval.annotators: each
  # The published recipe, where sedstudy's defaults depart from it.
  input.scaling: dcase
  train.event_share: 0
  train.weak_unit: window
  train.repeat_small_sources: false
  eval.model: student

  crowd.type: {values: [none, scale_bias]}
  crowd.input: {values: [probabilities, logits]}
  crowd.centre: {values: [false], when: {crowd.input: probabilities}}
  crowd.lr_scale: {values: [1], when: {crowd.input: probabilities}}
baseline: {crowd.type: none}
objectives: {segment_f1_micro: maximize}
sampler: {type: grid}
pruning: null
confirm: {top: all, seeds: auto}
