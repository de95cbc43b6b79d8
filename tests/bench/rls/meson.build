# The peers are built for the instruction set that the library is timed on.
bench_isa = get_option('bench_isa')
native_args = cc.get_supported_arguments({
  'auto': ['-march=native', '-mprefer-vector-width=512'],
  'avx2': ['-mavx2', '-mfma'],
  'baseline': [],
}[bench_isa])
rls_bench_args = ['-DBENCH_ISA=SYSIDENT_ISA_' + bench_isa.to_upper()]
rls_bench_deps = [support_dep]
rls_bench_libs = [
  static_library('peak', 'peak.c',
    c_args: native_args + ['-ffp-contract=fast'],
    dependencies: support_dep,
  ),
]

eigen_dep = dependency('eigen3', required: get_option('peers'), include_type: 'system')
openblas_dep = dependency('openblas', required: get_option('peers'), include_type: 'system')
liquid_dep = cc.find_library('liquid', required: get_option('peers'))
if eigen_dep.found() and openblas_dep.found() and liquid_dep.found() and add_languages('cpp',
    native: false, required: get_option('peers'))
  rls_bench_args += '-DHAVE_PEERS'
  # GCC 12 warns wrongly about its own AVX-512 intrinsics when Eigen inlines them.
  quiet_args = meson.get_compiler('cpp').get_supported_arguments('-Wno-maybe-uninitialized',
    '-Wno-array-bounds')
  rls_bench_libs += static_library('peers', 'peers.cc',
    cpp_args: native_args + quiet_args + ['-DNDEBUG'],
    dependencies: [eigen_dep, openblas_dep, liquid_dep],
    override_options: ['cpp_std=c++17'],
    build_by_default: false,
  )
endif

if gst_dep.found()
  rls_bench_args += '-DHAVE_ELEMENT'
  rls_bench_deps += gst_audio_dep
endif

benchmark('rls',
  executable('bench-rls', 'element.c', 'library.c', 'main.c', 'workload.c',
    c_args: rls_bench_args,
    dependencies: rls_bench_deps,
    link_with: rls_bench_libs,
    build_by_default: false,
  ),
  env: gst_dep.found() ? gst_test_env : environment(),
  timeout: 1800,
)
