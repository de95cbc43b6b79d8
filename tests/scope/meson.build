if have_scope
  scope_test_support = static_library('scope-scenes', 'scenes.c',
    dependencies: [streams_dep, gst_video_dep])
  foreach name, suites : {'pictures': ['scope'], 'streaming': ['scope', 'threads']}
    test('scope-' + name,
      executable('test-' + name, name + '.c',
        link_with: scope_test_support,
        dependencies: [streams_dep, gst_video_dep],
      ),
      suite: suites,
      env: gst_test_env,
      depends: plugin,
      timeout: 300,
    )
  endforeach

  test('scope-history',
    executable('test-history', 'history.c', '../../gst/scope/history.c',
      include_directories: '../../gst/scope',
      dependencies: [support_dep, gst_dep],
    ),
    suite: 'scope',
    protocol: 'tap',
  )
endif
