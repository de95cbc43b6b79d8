benchmark('jmls-speed', executable('jmls-speed', 'speed.c', dependencies: jmls_trials_dep),
  timeout: 600,
)
