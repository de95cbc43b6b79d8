project('gst-sysident', 'c',
  version: '0.2.0',
  license: 'LGPL-2.1-or-later',
  meson_version: '>= 0.61',
  default_options: ['buildtype=release', 'c_std=gnu11', 'cpp_std=c++17', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  cc.get_supported_arguments('-Wshadow', '-Wmissing-prototypes', '-Wvla', '-Wformat=2'),
  language: 'c',
)

subdir('src')

gst_version = '>= 1.20'
gst_dep = dependency('gstreamer-1.0', version: gst_version, required: get_option('plugin'))
if gst_dep.found()
  subdir('gst')
  subdir('pipelines')
endif

have_command = get_option('command').require(
  gst_dep.found() and kissfft_dep.found() and libcsv_dep.found() and have_scope,
  error_message: 'the sysident command needs the plugin with echo, csv and scope',
).allowed()
if have_command
  subdir('tools')
endif

if kissfft_dep.found()
  subdir('tools/postfilter')
endif

if get_option('tests').enabled() or (get_option('tests').auto() and not meson.is_subproject())
  subdir('tests')
endif
