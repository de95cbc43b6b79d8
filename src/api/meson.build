core_sources += files(
  'fields.c',
  'ident.c',
  'join.c',
  'process.c',
  'settings.c',
  'state.c',
  'storage.c',
)
