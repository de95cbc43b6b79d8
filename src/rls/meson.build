core_sources += files(
  'antiwindup.c',
  'covariance.c',
  'estimator-block.c',
  'estimator-model.c',
  'estimator-row.c',
  'estimator.c',
  'preview.c',
  'single.c',
)
