if not libcsv_dep.found()
  subdir_done()
endif

reading_dep = declare_dependency(
  link_with: static_library('reading', 'reading.c', dependencies: csv_text_dep),
  dependencies: [csv_text_dep, support_dep],
)

foreach name : ['forms', 'properties', 'times']
  test('csv-' + name, executable('test-csv-' + name, name + '.c', dependencies: reading_dep),
    protocol: 'tap',
    suite: 'csv',
    timeout: 300,
  )
endforeach

foreach name : ['parse', 'enc']
  test('csv-' + name, executable('test-csv-' + name, name + '.c', dependencies: streams_dep),
    suite: ['csv', 'threads'],
    env: gst_test_env,
    depends: plugin,
    timeout: 300,
  )
endforeach

foreach name : ['files', 'answers']
  test('csv-' + name, python, args: files('test_@0@.py'.format(name)), kwargs: script_test,
    suite: 'csv')
endforeach

# fuzz.sh links it with libFuzzer. Here it is only kept compiling.
static_library('csv-fuzz', 'fuzz.c', dependencies: reading_dep)
