core_sources += files(
  'apply.c',
  'budget.c',
  'em.c',
  'errors-in-variables.c',
  'excitation.c',
  'forward-filter.c',
  'likelihood.c',
  'mixture.c',
  'proposals.c',
  'relative-error.c',
  'search.c',
  'snapshot.c',
  'spurious.c',
  'switching.c',
  'window.c',
)
kernel_sources += files('em-kernels.c')
