core_sources += files(
  'refit.c',
  'residuals.c',
  'single.c',
  'spikes.c',
  'supervisor.c',
  'suspects.c',
  'store.c',
)
