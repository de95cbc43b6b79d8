core_sources += files(
  'adopt.c',
  'fit.c',
  'likelihood.c',
  'mixture.c',
  'pace.c',
  'relative-error.c',
  'review.c',
  'stillness.c',
  'switching.c',
)
kernel_sources += files('passes.c')
