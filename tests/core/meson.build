foreach name : ['defaults', 'exact', 'estimates', 'faults', 'frames', 'intervals', 'memory', 'outliers', 'random', 'released', 'resume', 'safety', 'settings', 'speech']
  test(name, executable('test-' + name, 'test-' + name + '.c', dependencies: [support_dep, sim_dep]),
    protocol: 'tap',
    suite: 'core',
    timeout: 900,
  )
endforeach
