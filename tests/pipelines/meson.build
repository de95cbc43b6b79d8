if not have_command
  subdir_done()
endif

foreach name : ['lib', 'scripts', 'lines', 'embedding', 'manual', 'learning_curves']
  test('pipelines-' + name, python,
    args: files('test_@0@.py'.format(name)),
    kwargs: script_test + {'depends': [plugin, command, embed_examples]},
    suite: 'pipelines',
  )
endforeach
