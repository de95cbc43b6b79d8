if not gst_check_dep.found()
  subdir_done()
endif

foreach name : ['overhead', 'report']
  benchmark('element-' + name, executable('bench-' + name, name + '.c', dependencies: streams_dep),
    env: gst_test_env,
    depends: plugin,
    timeout: 300,
  )
endforeach
