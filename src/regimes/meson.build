core_headers += files('../include/sysident-regimes.h')
core_sources += files(
  'baum-welch.c',
  'count.c',
  'fit.c',
  'result.c',
  'starts.c',
  'table.c',
)
kernel_sources += files('densities.c')
