# Castorena, Cobos and Ferri's experiment on the full DCASE 2022 baseline. Its 16 cells hold the paper's 12 systems.
parameters:
  train.epochs: 200
  # The published recipe, where sedstudy's defaults depart from it.
  input.scaling: dcase
  train.event_share: 0
  train.weak_unit: window
  train.repeat_small_sources: false
  eval.model: student

  loss.strong.type: {values: [bce, balanced]}
  loss.weak.type: {values: [bce, balanced]}
  pooling.type: {values: [mean, max]}
  model.attention: {values: [none, class]}
baseline: {loss.strong.type: bce, loss.weak.type: bce, pooling.type: mean, model.attention: class}
objectives: {psds1: maximize, psds2: maximize}
sampler: {type: grid}
pruning: null
confirm: {top: all, seeds: auto, runs: 80}
