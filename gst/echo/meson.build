if kissfft_dep.found()
  plugin_config.set('HAVE_ECHO', 1)
  plugin_sources += files(
    'gstechodebug.c',
    'gstechoinput.c',
    'gstechomodel.c',
    'gstechooutput.c',
    'gstechotimeline.c',
    'gstrlsecho.c',
    'gstrlsechoevents.c',
    'gstrlsechopairing.c',
  )
endif
