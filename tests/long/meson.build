rooms_dep = declare_dependency(
  link_with: static_library('rooms', 'rooms.c', dependencies: support_dep),
  include_directories: '.',
  dependencies: support_dep,
)
foreach name : ['accuracy', 'conduct', 'inputs', 'safety', 'sweeps'] + (kissfft_dep.found() ? ['transform'] : [])
  test('long-' + name, executable('test-' + name, 'test-' + name + '.c', dependencies: rooms_dep),
    protocol: 'tap',
    suite: 'long',
    timeout: 900,
  )
endforeach
