core_sources += files(
  'memory.c',
  'noise.c',
  'power.c',
  'scale.c',
  'whiteness.c',
)
