kissfft_dep = dependency('kissfft-float', required: get_option('echo'))
if kissfft_dep.found()
  features.set('SYSIDENT_HAVE_SIGNAL', 1)
  core_headers += files('../include/sysident-signal.h')
  core_sources += files('convolver.c', 'denoise.c', 'drift.c', 'interpolate.c', 'offset.c',
    'span.c', 'spectrum.c', 'transform.c')
endif
