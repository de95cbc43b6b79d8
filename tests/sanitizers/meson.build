# What the tests of the elements need in a build with -Db_sanitize.
sanitizers = get_option('b_sanitize')
here = meson.current_source_dir()

if sanitizers != 'none'
  element_variables += {
    'G_SLICE': 'always-malloc',
    # GStreamer's scanner program has no sanitizer runtime, and could not load the plugin.
    'GST_REGISTRY_FORK': 'no',
    # So the scan runs in the test, where the threads and leaks of other plugins would fail it.
    'GST_PLUGIN_LOADING_WHITELIST': 'gstreamer:gst-plugins-base:gst-plugins-good:pipewire:sysident',
  }
endif

if sanitizers.contains('address')
  element_variables += {
    'GST_TRACERS': 'leaks',
    # GLib has no frame pointers, and a suppression must see who called it.
    'ASAN_OPTIONS': 'fast_unwind_on_malloc=0',
    'LSAN_OPTIONS': 'print_suppressions=0:suppressions="@0@/leaks.supp"'.format(here),
  }
  # gst-launch and Python have no runtime either. Shells and Python leak by design.
  runtime = run_command(cc.cmd_array(), '-print-file-name=libasan.so', check: true)
  script_variables += {
    'LD_PRELOAD': runtime.stdout().strip() + ' libstdc++.so.6',
    'ASAN_OPTIONS': 'detect_leaks=0',
  }
endif

# Built always, so that it is compiled and linted with the rest.
glib_locks = static_library('glib-locks', 'glib-locks.c', dependencies: gst_dep)

if sanitizers == 'thread'
  gst_test_deps += declare_dependency(link_whole: glib_locks)
  element_variables += {
    'TSAN_OPTIONS': 'halt_on_error=1:suppressions="@0@/threads.supp"'.format(here),
  }
endif
