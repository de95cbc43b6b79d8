foreach name : ['lib', 'scripts', 'embedding', 'manual', 'learning_curves']
  test('pipelines-' + name, python,
    args: files('test_@0@.py'.format(name)),
    kwargs: script_test + {'depends': [plugin, embed_examples]},
    suite: 'pipelines',
  )
endforeach
