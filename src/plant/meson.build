core_sources += files(
  'choice.c',
  'disturbance.c',
  'dynamics.c',
  'engine.c',
  'estimate.c',
  'fit.c',
  'form.c',
  'intake.c',
  'loop.c',
  'normal.c',
  'pass.c',
  'rpem.c',
  'screen.c',
  'simulator.c',
  'sums.c',
)
kernel_sources += files('kernels.c')
