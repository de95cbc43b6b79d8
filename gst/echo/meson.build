if kissfft_dep.found()
  plugin_config.set('HAVE_ECHO', 1)
  plugin_sources += files(
    'gstechodebug.c',
    'gstechoheadroom.c',
    'gstechoinput.c',
    'gstechomodel.c',
    'gstechooutput.c',
    'gstechoplanes.c',
    'gstechoreference.c',
    'gstechosink.c',
    'gstechotimeline.c',
    'gstechowarnings.c',
    'gstrlsecho.c',
    'gstrlsechoevents.c',
    'gstrlsechoflow.c',
    'gstrlsechopairing.c',
    'gstrlsechoprobe.c',
    'gstrlsechoqueries.c',
  )
endif
