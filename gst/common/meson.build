orc_dep = dependency('orc-0.4')
orcc = [find_program('orcc'), '--include', 'glib.h', '-o', '@OUTPUT@', '@INPUT@']
orc_header = custom_target('orc-header',
  input: 'gstsysidentorc.orc',
  output: 'gstsysidentorc.h',
  command: orcc + ['--header'],
)
orc_source = custom_target('orc-source',
  input: 'gstsysidentorc.orc',
  output: 'gstsysidentorc.c',
  command: orcc + ['--implementation'],
)
orc_lib = static_library('gstsysident-orc', orc_source,
  c_args: '-w', # orcc's output is not ours to tidy
  dependencies: [orc_dep, gst_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

gst_common_deps = [sysident_dep, gst_dep, gst_audio_dep, m_dep]
gst_common_dep = declare_dependency(
  link_with: static_library('gstsysident-common',
    'gstsysidentelement.c',
    'gstsysidentmodel.c',
    'gstsysidentnames.c',
    'gstsysidentreport.c',
    'gstsysidentsamples.c',
    'gstsysidentvalues.c',
    orc_header,
    dependencies: gst_common_deps,
    link_with: orc_lib,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  include_directories: '.',
  dependencies: gst_common_deps,
)
