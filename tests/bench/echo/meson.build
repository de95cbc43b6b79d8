if kissfft_dep.found() and speex_dep.found()
  benchmark('echo', executable('bench-echo', 'bench-echo.c', dependencies: scenes_dep),
    timeout: 600,
  )
endif
