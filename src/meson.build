m_dep = cc.find_library('m', required: false)
core_includes = include_directories('.', 'include')
core_deps = [m_dep]
core_headers = files(
  'include/sysident.h',
  'include/sysident-base.h',
  'include/sysident-fields.h',
  'include/sysident-ident.h',
)
core_sources = []
# Compiled once for each instruction set; see kernels/simd.h.
kernel_sources = []
# Nothing reads errno, and without it a square root is one instruction.
core_args = ['-fno-math-errno', '-ffp-contract=fast']
features = configuration_data()

# The layers, from the bottom up. Each may include only those before it.
layers = [
  'util',
  'kernels',
  'regressor',
  'engine',
  'robust',
  'carrier',
  'sparse',
  'rls',
  'prune',
  'estimator',
  'refit',
  'long',
  'plant',
  'jmls',
  'signal',
  'echo',
  'api',
  'logs',
  'regimes',
]
foreach layer : layers
  subdir(layer)
endforeach

core_headers += configure_file(output: 'sysident-features.h', configuration: features)

isa_flags = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  isa_flags += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mfma', '-mprefer-vector-width=512'],
  }
endif

kernel_libs = []
foreach isa, flags : isa_flags
  kernel_libs += static_library('kernels-' + isa, kernel_sources,
    c_args: core_args + flags + ['-DSI_ISA=' + isa],
    include_directories: core_includes,
    dependencies: core_deps,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach

core_lib = static_library('sysident-core', core_sources,
  c_args: core_args,
  include_directories: core_includes,
  dependencies: core_deps,
  link_whole: kernel_libs,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
# For tests, which also reach the private functions.
core_dep = declare_dependency(
  link_with: core_lib,
  include_directories: core_includes,
  dependencies: core_deps,
)

sysident_lib = library('sysident',
  link_whole: core_lib,
  include_directories: core_includes, # for the uninstalled pkg-config file
  dependencies: core_deps,
  version: '1.0.0',
  soversion: 1,
  install: true,
)
sysident_dep = declare_dependency(link_with: sysident_lib, include_directories: core_includes)
meson.override_dependency('sysident', sysident_dep)

install_headers(core_headers, subdir: 'sysident')
import('pkgconfig').generate(sysident_lib,
  name: 'sysident',
  description: 'Real-time system identification by recursive least squares',
  subdirs: 'sysident',
)

subdir('sim')
