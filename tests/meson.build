subdir('support')

# Programs on the library alone. They print TAP.
subdir('core')
subdir('long')
subdir('prune')
subdir('plant')
subdir('jmls')
subdir('radio')

if gst_dep.found()
  gst_check_dep = dependency('gstreamer-check-1.0', version: gst_version,
    required: get_option('tests'))
  gst_test_deps = [gst_check_dep, gst_audio_dep, support_dep]
  element_variables = {
    'GST_PLUGIN_PATH': plugin_dir,
    'GST_REGISTRY': meson.current_build_dir() / 'registry.bin',
    'CK_DEFAULT_TIMEOUT': '120',
  }
  script_variables = {
    'PYTHONPATH': meson.current_source_dir() / 'pipelines',
    'PYTHONDONTWRITEBYTECODE': '1',
    'SYSIDENT_BUILD': meson.project_build_root(),
  }
  subdir('sanitizers')
  gst_test_env = environment(element_variables)

  # For tests written on pipelines/harness.py.
  python = import('python').find_installation()
  script_test = {
    'env': environment(element_variables + script_variables),
    'protocol': 'tap',
    'depends': plugin,
    'timeout': 900,
  }
else
  gst_check_dep = dependency('', required: false)
endif

if gst_check_dep.found()
  subdir('elements')
  subdir('csv')
  subdir('scope')
  subdir('pipelines')
  subdir('tools')
  subdir('soak')
endif
subdir('echo')
subdir('bench')
