jmls_trials_dep = declare_dependency(
  link_with: static_library('jmls-trials', 'plants.c', 'sensors.c', 'trials.c',
    dependencies: [support_dep, sim_dep]),
  include_directories: '.',
  dependencies: [support_dep, sim_dep],
)

foreach name : [
  'chain', 'counts', 'discovery', 'lifetime', 'logs', 'paper', 'probes', 'resume', 'settings',
  'whole',
]
  test('jmls-' + name,
    executable('test-' + name, 'test-' + name + '.c', dependencies: jmls_trials_dep),
    protocol: 'tap',
    suite: 'jmls',
    timeout: 3600,
  )
endforeach
