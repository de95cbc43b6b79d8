core_sources += files(
  'ident.c',
  'settings.c',
)
