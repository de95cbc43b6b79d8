core_sources += files('carrier.c', 'detector.c', 'loop.c', 'search.c')
