core_sources += files(
  'params.c',
)
