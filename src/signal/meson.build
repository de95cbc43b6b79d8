kissfft_dep = dependency('kissfft-float', required: get_option('echo'))
if kissfft_dep.found()
  features.set('SYSIDENT_HAVE_SIGNAL', 1)
  core_headers += files('../include/sysident-signal.h')
  core_sources += files('ambiguity.c', 'bursts.c', 'convolver.c', 'denoise.c', 'drift.c',
    'echoes.c', 'interpolate.c', 'link.c', 'offset.c', 'replay.c',
    'span.c', 'spectrum.c', 'survey.c', 'transform.c')
endif
