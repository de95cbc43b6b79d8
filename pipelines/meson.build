# The embedding examples. Only the tests ask for them.
embed_examples = [
  executable('embed-library', 'embed-library.c', dependencies: sysident_dep,
    build_by_default: false),
  executable('embed-gstreamer', 'embed-gstreamer.c',
    dependencies: dependency('gstreamer-app-1.0', version: gst_version),
    build_by_default: false),
]
