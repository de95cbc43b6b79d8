# Also for the folders that come after this one.
streams_deps = gst_test_deps + [gst_common_dep, sim_dep]
streams_dep = declare_dependency(
  link_with: static_library('streams', 'streams.c', dependencies: streams_deps),
  include_directories: '.',
  dependencies: streams_deps,
)

foreach name : ['samples']
  test(name, executable('test-' + name, name + '.c', dependencies: streams_dep),
    suite: 'elements',
    env: gst_test_env,
    depends: plugin,
    timeout: 300,
  )
endforeach
