core_sources += files('symmetric.c')
kernel_sources += files(
  'block.c',
  'downdate.c',
  'frames.c',
  'product.c',
  'row.c',
  'small.c',
  'sparse.c',
  'statistics.c',
  'table.c',
)
