core_sources += files(
  'agenda.c',
  'coherence.c',
  'decay.c',
  'equations.c',
  'filter.c',
  'fit.c',
  'long.c',
  'reading.c',
  'recorder.c',
  'refusals.c',
  'solver.c',
  'tracker.c',
  'uncertainty.c',
  'update.c',
  'visits.c',
  'weights.c',
)
kernel_sources += files('arithmetic.c', 'transform.c')
