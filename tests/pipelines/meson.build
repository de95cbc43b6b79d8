foreach name : ['lib']
  test('pipelines-' + name, python, args: files('test_@0@.py'.format(name)), kwargs: script_test,
    suite: 'pipelines')
endforeach
