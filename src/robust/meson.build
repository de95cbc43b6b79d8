core_sources += files(
  'change.c',
  'noise.c',
  'opening.c',
  'power.c',
)
