benchmark('jmls-speed', executable('jmls-speed', 'speed.c', dependencies: jmls_trials_dep),
  timeout: 600,
)
if have_command
  benchmark('regimes', python,
    args: [files('regimes.py'), shared_module('two-modes', 'two-modes.c', dependencies: sysident_dep)],
    env: {'OPENBLAS_NUM_THREADS': '1'},
    timeout: 1800,
  )
endif
