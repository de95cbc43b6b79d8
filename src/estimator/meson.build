core_sources += files(
  'estimator.c',
  'stream.c',
)
