core_sources += files(
  'cusum.c',
  'normal-equations.c',
  'pruner.c',
  'schedule.c',
  'selection.c',
  'subset.c',
  'sweep.c',
  'thresholds.c',
)
