core_sources += files(
  'estimator.c',
  'single.c',
  'stream.c',
)
