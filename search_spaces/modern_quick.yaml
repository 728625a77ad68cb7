# The laptop's network with tuned post-processing, and today's blocks, augmentations and losses as
# axes. It needs no download.
extends: laptop.yaml
parameters:
  train.steps_per_epoch: 60  # gives augmented and dynamic networks time
  pooling.type: linear_softmax
  model.attention: none
  post.type: tuned

  model.block: {values: [plain, frequency_dynamic]}
  loss.strong.type: {values: [bce, balanced, asymmetric_focal]}
  augment.mixup.probability: {values: [0, 0.5, 1]}
  augment.time_shift.probability: {values: [0, 1]}
  augment.frequency_mask.probability: {values: [0, 0.5]}
  augment.filter.probability: {values: [0, 0.8]}
baseline: {augment.mixup.probability: 0}
objectives: {psds1: maximize, psds2: maximize}
budget: {trials: 12}
confirm: {top: 2, seeds: auto, runs: 18}
ablate: {runs: 16}
