if not have_command
  subdir_done()
endif

foreach name : ['apply', 'awkward', 'cancel', 'fit', 'manners', 'radio', 'regimes', 'response', 'time']
  test('tools-' + name, python,
    args: files('test_@0@.py'.format(name)),
    kwargs: script_test + {'depends': command},
    suite: 'tools',
  )
endforeach
