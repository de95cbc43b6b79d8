core_headers += files('../include/sysident-log.h')
core_sources += files(
  'chronology.c',
  'dynamics.c',
  'holes.c',
  'merge.c',
  'simulate.c',
  'smoother.c',
  'solve.c',
  'structure.c',
  'tidy.c',
)
