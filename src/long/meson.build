core_sources += files(
  'agenda.c',
  'equations.c',
  'filter.c',
  'fit.c',
  'long.c',
  'recorder.c',
  'solver.c',
  'tracker.c',
  'update.c',
  'weights.c',
)
kernel_sources += files('arithmetic.c', 'transform.c')
