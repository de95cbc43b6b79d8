core_sources += files(
  'antiwindup.c',
  'coordinates.c',
  'covariance.c',
  'learner.c',
  'preview.c',
  'recursion.c',
  'rls.c',
  'update.c',
)
