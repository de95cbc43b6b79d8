core_headers += files('../include/sysident-log.h')
core_sources += files(
  'chronology.c',
  'frequency.c',
  'holes.c',
  'merge.c',
  'simulate.c',
  'smoother.c',
  'memory.c',
  'structure.c',
  'tidy.c',
  'window.c',
)
