radio_lib = static_library('radio', 'radio.c', dependencies: support_dep)
foreach name : ['carrier', 'models', 'recursion', 'wild']
  test('radio-' + name,
    executable('test-' + name, 'test-' + name + '.c', dependencies: support_dep, link_with: radio_lib),
    protocol: 'tap',
    suite: 'radio',
    timeout: 900,
  )
endforeach
