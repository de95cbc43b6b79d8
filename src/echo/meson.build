kissfft_dep = dependency('kissfft-float', required: get_option('echo'))
if kissfft_dep.found()
  features.set('SYSIDENT_HAVE_ECHO', 1)
  core_deps += kissfft_dep
  core_headers += files('../include/sysident-echo.h')
  core_sources += files('dc.c', 'echo.c', 'plan.c', 'windows.c')
  kernel_sources += files(
    'bank.c',
    'canceller.c',
    'change.c',
    'correlator.c',
    'covariance.c',
    'delay.c',
    'drift.c',
    'filter.c',
    'frame.c',
    'history.c',
    'path.c',
    'presence.c',
    'response.c',
    'schedule.c',
    'suppressor.c',
    'weights.c',
  )
endif
