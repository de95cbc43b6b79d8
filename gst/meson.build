gst_base_dep = dependency('gstreamer-base-1.0', version: gst_version)
gst_audio_dep = dependency('gstreamer-audio-1.0', version: gst_version)

subdir('common')

plugin_config = configuration_data()
plugin_config.set_quoted('PACKAGE', meson.project_name())
plugin_config.set_quoted('VERSION', meson.project_version())
plugin_sources = files('gstsysident.c')
plugin_deps = [gst_common_dep, gst_base_dep]

subdir('ident')
subdir('echo')
subdir('csv')
subdir('scope')

configure_file(output: 'config.h', configuration: plugin_config)

plugin = shared_module('gstsysident', plugin_sources,
  dependencies: plugin_deps,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  # Finds libsysident in any prefix, with no linker cache or LD_LIBRARY_PATH.
  install_rpath: '$ORIGIN/..',
)
plugin_dir = meson.current_build_dir()

devenv = environment()
devenv.prepend('GST_PLUGIN_PATH', plugin_dir)
meson.add_devenv(devenv)
