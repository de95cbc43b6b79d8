core_headers += files('../include/sysident-log.h')
core_sources += files(
  'candidates.c',
  'chronology.c',
  'deadband.c',
  'frequency.c',
  'holes.c',
  'merge.c',
  'readings.c',
  'sensors.c',
  'simulate.c',
  'memory.c',
  'structure.c',
  'tidy.c',
  'window.c',
)
