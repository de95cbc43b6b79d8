soak = executable('soak', 'soak.c', dependencies: gst_common_dep)
soaked = ['rlsident', 'jmlsident'] + (plugin_config.has('HAVE_ECHO') ? ['rlsecho'] : [])
foreach element : soaked
  test('soak-' + element, soak, args: ['0.05', element], env: gst_test_env, depends: plugin,
    suite: 'soak', timeout: 300)
endforeach
