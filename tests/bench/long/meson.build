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
