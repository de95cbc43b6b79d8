# libcsv has no pkg-config file.
libcsv_dep = cc.find_library('csv', has_headers: 'csv.h', required: get_option('csv'))
if not libcsv_dep.found()
  subdir_done()
endif

# The reader and the writer need GLib only, so that they can be tested and fuzzed alone.
csv_text_sources = files('csvcell.c', 'csvgrid.c', 'csvheading.c', 'csvlayout.c', 'csvlines.c',
  'csvoptions.c', 'csvreader.c', 'csvrows.c', 'csvseparator.c', 'csvsplit.c', 'csvstamp.c',
  'csvtime.c', 'csvwrite.c')
csv_text_deps = [dependency('gio-2.0', version: '>= 2.68'), libcsv_dep, m_dep]
csv_text_dep = declare_dependency(
  link_with: static_library('csv-text', csv_text_sources,
    dependencies: csv_text_deps,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  include_directories: '.',
  dependencies: csv_text_deps,
)

plugin_config.set('HAVE_CSV', 1)
plugin_sources += files('gstcsvenc.c', 'gstcsvparse.c', 'gstcsvparseproperties.c')
plugin_deps += csv_text_dep
