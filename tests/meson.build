subdir('support')

# Programs on the library alone. They print TAP.
subdir('core')
subdir('prune')
subdir('jmls')

if gst_dep.found()
  gst_check_dep = dependency('gstreamer-check-1.0', version: gst_version,
    required: get_option('tests'))
  gst_test_deps = [gst_check_dep, gst_audio_dep, support_dep]
  gst_test_env = environment({
    'GST_PLUGIN_PATH': plugin_dir,
    'GST_REGISTRY': meson.current_build_dir() / 'registry.bin',
    'CK_DEFAULT_TIMEOUT': '120',
  })
else
  gst_check_dep = dependency('', required: false)
endif

if gst_check_dep.found()
  subdir('elements')
  subdir('csv')
  subdir('scope')
  subdir('pipelines')
endif
subdir('echo')
subdir('bench')
