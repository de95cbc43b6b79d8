core_sources += files('bursts.c', 'carrier.c', 'detector.c', 'loop.c', 'search.c', 'sweep.c')
