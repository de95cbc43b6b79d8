if gst_dep.found()
  benchmark('long',
    executable('bench-long', 'speed.c', '../rls/element.c', '../rls/library.c', '../rls/workload.c',
      c_args: rls_bench_args,
      include_directories: '../rls',
      dependencies: rls_bench_deps + [rooms_dep],
      link_with: rls_bench_libs,
      build_by_default: false,
    ),
    env: gst_test_env,
    timeout: 1800,
  )
endif

if have_command
  rooms_env = environment(element_variables + script_variables)
  rooms_env.append('PYTHONPATH', meson.project_source_root() / 'tests' / 'tools')
  benchmark('rooms', python,
    args: files('rooms.py'),
    env: rooms_env,
    depends: [plugin, command],
    timeout: 900,
  )
endif
