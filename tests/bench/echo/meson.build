if kissfft_dep.found() and speex_dep.found()
  benchmark('echo', executable('bench-echo', 'bench-echo.c', dependencies: scenes_dep),
    timeout: 600,
  )
endif

if kissfft_dep.found() and gst_check_dep.found()
  benchmark('echo-live', python,
    args: files('live.py'),
    env: environment(element_variables + script_variables + {
      'PYTHONPATH': meson.project_source_root() / 'tests/echo',
    }),
    depends: plugin,
    timeout: 600,
  )
endif
