cairo_dep = dependency('cairo', required: get_option('scope'))
have_scope = cairo_dep.found()
if have_scope
  gst_video_dep = dependency('gstreamer-video-1.0', version: gst_version)
  plugin_config.set('HAVE_SCOPE', true)
  plugin_deps += [cairo_dep, gst_video_dep, dependency('gstreamer-fft-1.0', version: gst_version)]
  plugin_sources += files(
    'canvas.c',
    'curves.c',
    'gstidentscope.c',
    'history.c',
    'modelpanels.c',
    'picture.c',
    'plot.c',
    'responsepanels.c',
    'roompanels.c',
    'scene.c',
    'timepanels.c',
  )
endif
