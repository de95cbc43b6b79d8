core_sources += files(
  'adopt.c',
  'filter.c',
  'fit.c',
  'likelihood.c',
  'lulls.c',
  'mixture.c',
  'pace.c',
  'relative-error.c',
  'review.c',
  'seeds.c',
  'snapshot.c',
  'stillness.c',
  'switching.c',
  'weeds.c',
)
kernel_sources += files('passes.c')
