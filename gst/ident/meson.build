plugin_config.set('HAVE_IDENT', 1)
plugin_deps += [dependency('json-glib-1.0', version: '>= 1.6'), sim_dep]
plugin_sources += files(
  'gstidentbase.c',
  'gstidentfilter.c',
  'gstidentjson.c',
  'gstidentlog.c',
  'gstidentproperties.c',
  'gstidentrunner.c',
  'gstidentsettings.c',
  'gstidentstored.c',
  'gstidentsummary.c',
  'gstidentdynamics.c',
  'gstidenttestsrc.c',
  'gstidenttiming.c',
  'gstjmlsident.c',
  'gstrlsident.c',
)
