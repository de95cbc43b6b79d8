core_sources += files(
  'complex.c',
  'diagnosis.c',
  'engines.c',
  'fields.c',
  'ident.c',
  'join.c',
  'output.c',
  'process.c',
  'settings.c',
  'state.c',
  'storage.c',
)
