if not kissfft_dep.found()
  subdir_done()
endif

speex_dep = dependency('speexdsp', required: get_option('peers'))
scenes_args = speex_dep.found() ? ['-DHAVE_SPEEX'] : []
scenes_dep = declare_dependency(
  link_with: static_library('scenes', 'cancellers.c', 'scenes.c', 'scores.c',
    c_args: scenes_args,
    dependencies: [support_dep, speex_dep],
  ),
  compile_args: scenes_args,
  include_directories: '.',
  dependencies: [support_dep, speex_dep],
)

library_tests = ['api', 'disturbances', 'postfilter', 'scenes', 'status', 'storage']
foreach name : library_tests + (speex_dep.found() ? ['margins'] : [])
  test('echo-' + name,
    executable('test-' + name, 'test-' + name + '.c', dependencies: scenes_dep),
    protocol: 'tap',
    suite: 'echo',
    timeout: 900,
  )
endforeach

foreach isa, flags : isa_flags
  test('echo-kernels-' + isa,
    executable('test-kernels-' + isa, 'test-kernels.c',
      '../../src/echo/bank.c',
      '../../src/echo/block-covariance.c',
      '../../src/echo/packing.c',
      c_args: flags + ['-DSI_ISA=' + isa, '-DTESTED_ISA=SYSIDENT_ISA_' + isa.to_upper()],
      dependencies: support_dep,
    ),
    protocol: 'tap',
    suite: 'echo',
    timeout: 900,
  )
endforeach

if not gst_check_dep.found()
  subdir_done()
endif

rig_deps = [streams_dep, scenes_dep, gst_base_dep]
rig = static_library('rig', 'rig.c', '../../gst/echo/gstechotimeline.c', dependencies: rig_deps)
foreach name : ['calls', 'files', 'live', 'models', 'streams']
  test('rlsecho-' + name,
    executable('element-' + name, 'element-' + name + '.c',
      include_directories: '../../gst/echo',
      link_with: rig,
      dependencies: rig_deps,
    ),
    suite: ['echo', 'threads'],
    env: gst_test_env,
    depends: plugin,
    timeout: 900,
  )
endforeach

foreach name, needed : {'calls': plugin, 'trainer': trainer}
  test('echo-' + name, python,
    args: files('test_@0@.py'.format(name)),
    kwargs: script_test + {'depends': needed},
    suite: 'echo',
  )
endforeach

if plugin_config.has('HAVE_ECHO')
  test('rlsecho-servers', python,
    args: files('test_servers.py'),
    kwargs: script_test,
    is_parallel: false,
    suite: 'echo',
  )
endif
