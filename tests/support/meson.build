support_dep = declare_dependency(
  link_with: static_library('support', 'expect.c', 'recordings.c', dependencies: core_dep),
  include_directories: '.',
  dependencies: core_dep,
)
