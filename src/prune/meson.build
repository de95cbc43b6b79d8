core_sources += files(
  'contest.c',
  'evidence.c',
  'pruner.c',
  'schedule.c',
  'selection.c',
  'subset.c',
  'tableau.c',
  'thresholds.c',
)
