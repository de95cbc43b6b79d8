if is_variable('script_test') and libcsv_dep.found()
  # Debian's numpy is for Debian's Python.
  benchmark('csv-read', find_program('/usr/bin/python3', 'python3'),
    args: files('read.py'),
    env: gst_test_env,
    depends: plugin,
    timeout: 1800,
  )
endif
