core_sources += files(
  'archive.c',
  'arena.c',
  'checksum.c',
  'fail.c',
  'isa.c',
  'solve.c',
)
