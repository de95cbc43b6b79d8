# Also for the folders that come after this one.
streams_deps = gst_test_deps + [gst_common_dep, sim_dep]
streams_dep = declare_dependency(
  link_with: static_library('streams', 'streams.c', 'plants.c', dependencies: streams_deps),
  include_directories: '.',
  dependencies: streams_deps,
)

element_tests = {
  'complex': [],
  'conduct': [],
  'errors': [],
  'faults': [],
  'log': dependency('json-glib-1.0'),
  'reports': [],
  'results': dependency('gstreamer-controller-1.0'),
  'samples': [],
  'stored': [],
  'testsrc': [],
  'threads': [],
}
foreach name, extra_deps : element_tests
  program = executable('test-' + name, name + '.c', dependencies: [streams_dep, extra_deps])
  test(name, program,
    suite: name == 'threads' ? ['elements', 'threads'] : 'elements',
    env: gst_test_env,
    workdir: meson.current_source_dir(),
    depends: plugin,
    timeout: 600,
  )
endforeach

foreach name : ['complex', 'missing', 'resume']
  test(name + '-files', python,
    args: files('test_@0@.py'.format(name)),
    kwargs: script_test,
    suite: 'elements',
  )
endforeach
