prune_dep = declare_dependency(
  link_with: static_library('prune-trials', 'trials.c', dependencies: support_dep),
  dependencies: [support_dep, sim_dep],
)

foreach name : ['accuracy', 'hazards', 'models', 'slides']
  test('prune-' + name,
    executable('test-' + name, 'test-' + name + '.c', dependencies: prune_dep),
    protocol: 'tap',
    suite: 'prune',
    timeout: 900,
  )
endforeach
