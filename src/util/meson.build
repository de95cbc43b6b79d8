core_sources += files(
  'archive.c',
  'arena.c',
  'fail.c',
  'isa.c',
)
