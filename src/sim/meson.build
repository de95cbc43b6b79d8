# Not part of libsysident: identtestsrc, the tests and the benchmarks link it.
sim_dep = declare_dependency(
  link_with: static_library('sim', 'sim.c',
    include_directories: core_includes,
    dependencies: m_dep,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  include_directories: [include_directories('.'), core_includes],
  dependencies: m_dep,
)
