if not gst_check_dep.found()
  subdir_done()
endif

benchmark('element-overhead', executable('bench-overhead', 'overhead.c', dependencies: streams_dep),
  env: gst_test_env,
  depends: plugin,
  timeout: 300,
)
