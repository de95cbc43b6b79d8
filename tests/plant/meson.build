plant_test_lib = static_library('plant-test', 'plants.c', dependencies: support_dep)
plant_test_dep = declare_dependency(
  link_with: plant_test_lib,
  include_directories: '.',
  dependencies: support_dep,
)

foreach name : ['accuracy', 'streams', 'sensors', 'search']
  test('plant-' + name, executable('test-' + name, 'test-' + name + '.c', dependencies: plant_test_dep),
    protocol: 'tap',
    suite: 'plant',
    timeout: 900,
  )
endforeach
