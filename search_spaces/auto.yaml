# The space that `launch` and `check` use without --space. With `auto: true`, sedstudy reads the
# training data and the hardware, and sets the band, the frames, the window, the network's size and
# the training length. It adds the axes around those, and says why. Whatever is written here stands.
extends: laptop.yaml
auto: true
parameters:
  input.scaling: {values: [band_mean, standard]}
  augment.mixup.probability: {values: [0, 0.5]}
  augment.filter.probability: {values: [0, 0.8]}
  model.dropout: {values: [0, 0.1]}
  pooling.type: {values: [linear_softmax, mean, max, auto]}
  model.attention: {values: [none, class]}
  loss.strong.type: {values: [bce, balanced]}
  loss.weak.weight: {min: 0.03, max: 0.5, log: true}
  crowd.type: {values: [none, soft, scale_bias, matrix]}
baseline:
  input.scaling: band_mean
  augment.mixup.probability: 0
  model.dropout: 0
  pooling.type: linear_softmax
  model.attention: none
  loss.weak.weight: 0.1
objectives: {psds1: maximize, psds2: maximize}
budget: {trials: 24}
confirm: {top: 3, seeds: auto, runs: 27}
ablate: {runs: 32}
