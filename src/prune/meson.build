core_sources += files(
  'evidence.c',
  'pruner.c',
  'selection.c',
  'subset.c',
  'tableau.c',
  'thresholds.c',
)
