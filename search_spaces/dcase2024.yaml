# DCASE 2024's Task 4: DESED and MAESTRO together, each labelling its own classes. For a GPU cluster.
extends: dcase_full.yaml
layout: dcase2024
parameters:
  train.batch_strong: 24
  # As in the task, PSDS1 is over DESED's classes, and mpAUC over the eleven scored ones of MAESTRO.
  eval.psds_classes:
    - Alarm_bell_ringing
    - Blender
    - Cat
    - Dishes
    - Dog
    - Electric_shaver_toothbrush
    - Frying
    - Running_water
    - Speech
    - Vacuum_cleaner
  eval.ranking_classes:
    - birds_singing
    - brakes_squeaking
    - car
    - children voices
    - cutlery and dishes
    - footsteps
    - large_vehicle
    - metro approaching
    - metro leaving
    - people talking
    - wind_blowing
objectives: {psds1: maximize, mpauc: maximize}
