# The full-size CRNN with the parts of today's systems. For a GPU cluster. It needs the 'encoders' extra.
parameters:
  train.epochs: 200
  post.type: tuned

  embeddings.source: {values: [none, MIT/ast-finetuned-audioset-10-10-0.4593]}
  model.block: {values: [plain, frequency_dynamic]}
  input.scaling: {values: [range, band_mean, standard]}
  train.start_at_prior: {values: [false, true]}
  optimizer.muon: {values: [false, true]}
  pooling.type: {values: [mean, linear_softmax, auto]}
  model.attention: {values: [none, class, time]}
  loss.strong.type: {values: [bce, balanced, asymmetric_focal]}
  loss.weak.weight: {min: 0.25, max: 4, log: true}
  loss.consistency.weight: {min: 0.5, max: 8, log: true}
  augment.mixup.probability: {values: [0, 0.5, 1]}
  augment.time_shift.probability: {values: [0, 1]}
  augment.time_mask.probability: {values: [0, 0.5]}
  augment.frequency_mask.probability: {values: [0, 0.5]}
  augment.filter.probability: {values: [0, 0.8]}
baseline: {embeddings.source: none, model.block: plain}
objectives: {psds1: maximize, psds2: maximize}
budget: {trials: 96}
confirm: {top: 4, seeds: auto, runs: 28}
ablate: {runs: 32}
