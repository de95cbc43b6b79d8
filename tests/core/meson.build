foreach name : ['exact']
  test(name, executable('test-' + name, 'test-' + name + '.c', dependencies: support_dep),
    protocol: 'tap',
    suite: 'core',
    timeout: 900,
  )
endforeach
