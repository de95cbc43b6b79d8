core_sources += files(
  'sparsity.c',
)
