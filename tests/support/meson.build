support_dep = declare_dependency(
  link_with: static_library('support', 
    'expect.c', 'literal.c', 'recordings.c', 'signals.c',
    dependencies: core_dep),
  include_directories: '.',
  dependencies: core_dep,
)
