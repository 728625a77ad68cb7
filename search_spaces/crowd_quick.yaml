# Six crowd layers against three plain ways of using several annotators. For a laptop.
extends: laptop.yaml
parameters:
  train.batch_strong: 9
  eval.segment: 0.2

  crowd.type: {values: [none, majority, soft, scalar, scale, bias, scale_bias, matrix, reliability]}
baseline: {crowd.type: none}
objectives: {segment_f1_micro: maximize}
sampler: {type: grid}
pruning: null
confirm: {top: all, seeds: auto, runs: 45}
