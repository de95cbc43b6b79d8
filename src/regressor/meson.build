core_sources += files(
  'history.c',
  'layout.c',
)
