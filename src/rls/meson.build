core_sources += files(
  'antiwindup.c',
  'coordinates.c',
  'covariance.c',
  'error-bars.c',
  'learner.c',
  'preview.c',
  'recursion.c',
  'rejected.c',
  'rls.c',
  'screen.c',
  'update.c',
)
