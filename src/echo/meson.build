if kissfft_dep.found()
  features.set('SYSIDENT_HAVE_ECHO', 1)
  core_deps += kissfft_dep
  core_headers += files('../include/sysident-echo.h')
  core_sources += files(
    'dc.c',
    'echo.c',
    'echo-storage.c',
    'monitor.c',
    'network-weights.c',
    'plan.c',
    'retrain.c',
    'silence.c',
    'splice.c',
    'windows.c',
  )
  kernel_sources += files('parts.c')
endif
