/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Every property reaches the library, and the elements give the library's results. */
#include "plants.h"

#include "gstsysidentmodel.h"
#include "gstsysidentvalues.h"

#include <gst/controller/controller.h>

enum {
  FRAMES = 1500,
  LONG_FRAMES = 70000,
  SPARSE_TAPS = 15,
};

static const guint first_two[] = {0, 1};
static const guint fifth_and_fourth[] = {4, 3};
static const guint third_and_first[] = {2, 0};
static const gdouble start[] = {1, 0.5, -2e-3};

/* A launch line, and the same as the library's settings. Fields left out are the defaults. */
typedef struct {
  const gchar *launch;
  sysident_layout layout;
  sysident_tuning tuning;
  sysident_switching switching;
  gdouble initial_covariance;
  const gdouble *initial_coefficients; /* one for each tap */
  si_plant plant;
  sysident_output output;
  sysident_isa isa;
  bool plain, prune, frozen;
} Case;

#define SPARSE(properties) "rlsident taps=15 " properties, .plant = SI_PLANT_SPARSE
#define JMLS(properties)                                                                           \
  "jmlsident taps=1 state-channels=\"<0,1>\" " properties,                                         \
      .plant = SI_PLANT_JMLS, .layout = {.taps = 1, .states = {first_two, 2}}

static const Case cases[] = {
    {"rlsident", .layout = {.taps = 32}},
    {"rlsident taps=3 delay=2 feedback=2 intercept=true",
     .layout = {.taps = 3, .delay = 2, .feedback = 2, .intercept = true}},
    {"rlsident taps=2 input-channels=\"<2,0>\" output-channels=\"<4,3>\"",
     .plant = SI_PLANT_OUTLIERS,
     .layout = {.taps = 2, .inputs = {third_and_first, 2}, .outputs = {fifth_and_fourth, 2}}},
    {"rlsident taps=1 state-channels=\"<0,1>\"", .plant = SI_PLANT_JMLS,
     .layout = {.taps = 1, .states = {first_two, 2}}},
    {"rlsident taps=3 initial-coefficients=\"<1,0.5,-2e-3>\" adapt=false", .layout = {.taps = 3},
     .initial_coefficients = start, .frozen = true},
    {SPARSE("robust=false"), .plain = true},
    {SPARSE("prune=true"), .prune = true},
    {SPARSE("output=prediction"), .output = SYSIDENT_OUTPUT_PREDICTION},
    {SPARSE("instruction-set=baseline"), .isa = SYSIDENT_ISA_BASELINE},
    {SPARSE("lambda=0.97 eta=0.01 initial-covariance=10"), .tuning = {.lambda = 0.97, .eta = 0.01},
     .initial_covariance = 10},
    {SPARSE("epsilon=0.015 initial-covariance=0.2"), .tuning = {.epsilon = 0.015},
     .initial_covariance = 0.2},
    {SPARSE("beta=5 penalty=0.01"), .tuning = {.beta = 5, .penalty = 0.01}},
    {SPARSE("gamma-bar=0.2"), .tuning = {.gamma_bar = 0.2}},
    {SPARSE("gamma-bar=-1"), .tuning = {.gamma_bar = SYSIDENT_GAMMA_AUTO}},
    {JMLS(""), .switching = {.enabled = true}},
    {JMLS("max-modes=2 output=prediction"), .switching = {.enabled = true, .max_modes = 2},
     .output = SYSIDENT_OUTPUT_PREDICTION},
    {JMLS("modes=4 output=mode"), .switching = {.enabled = true, .modes = 4},
     .output = SYSIDENT_OUTPUT_MODE},
    {JMLS("modes=3 selection=relative-error seed=5 eta=1e-6 lambda=0.95 initial-covariance=10"),
     .switching =
         {.enabled = true, .modes = 3, .selection = SYSIDENT_SELECTION_RELATIVE_ERROR, .seed = 5},
     .tuning = {.lambda = 0.95, .eta = 1e-6}, .initial_covariance = 10},
};

static const gsize buffer_sizes[] = {1, 7, 160, 65536};

static sysident_settings settings_of(const Case *test) {
  const guint channels[] = {
      [SI_PLANT_FIR] = 2, [SI_PLANT_SPARSE] = 2, [SI_PLANT_OUTLIERS] = 6, [SI_PLANT_JMLS] = 4};
  const sysident_settings defaults = sysident_default_settings();
  sysident_settings settings = {
      .layout = test->layout,
      .tuning = test->tuning,
      .switching = test->switching,
      .robust = !test->plain,
      .prune = test->prune,
      .initial_covariance = test->initial_covariance,
      .initial_coefficients = test->initial_coefficients,
      .initial_coefficient_count = test->initial_coefficients ? test->layout.taps : 0,
      .output = test->output,
      .isa = test->isa,
  };
  settings.layout.channels = channels[test->plant];
  settings.tuning.rate = TEST_RATE;
  settings.tuning.adapt = !test->frozen;
  if (test->plant == SI_PLANT_SPARSE)
    settings.layout.taps = SPARSE_TAPS;
  if (settings.tuning.penalty == 0)
    settings.tuning.penalty = defaults.tuning.penalty;
  if (settings.switching.max_modes == 0)
    settings.switching.max_modes = defaults.switching.max_modes;
  if (settings.switching.seed == 0)
    settings.switching.seed = defaults.switching.seed;
  return settings;
}

static void assert_report_is(const GstStructure *report, sysident *ident) {
  const sysident_model *wanted = sysident_read_model(ident);
  g_autoptr(GstSysidentModel) read = gst_sysident_model_from_report(report, NULL);
  const sysident_model *found = &read->model;
  assert_equals_int(found->modes, wanted->modes);
  assert_equals_int(found->regressors, wanted->regressors);
  const gsize rows = (gsize)wanted->modes * wanted->targets;
  assert_close(found->coefficients, wanted->coefficients, rows * wanted->regressors, 0);
  assert_close(found->std_errors, wanted->std_errors, rows * wanted->regressors, 0);
  assert_close(found->noise, wanted->noise, rows, 0);
  if (read->switching) {
    assert_equals_int(found->mode, wanted->mode);
    assert_close(found->occupancy, wanted->occupancy, wanted->modes, 0);
    assert_close(found->transition, wanted->transition, (gsize)wanted->modes * wanted->modes, 0);
  }
  const sysident_counts counts = sysident_read_counts(ident);
  assert_equals_uint64(report_count(report, "offset"), counts.frames);
  assert_equals_uint64(report_count(report, "updates"), counts.updates);
  assert_equals_uint64(report_count(report, "outliers"), counts.outliers);
}

/* Cut into the same calls, the two agree to the bit; that also tells instruction sets apart. */
GST_START_TEST(element_equals_library) {
  const Case *test = cases + __i__ / G_N_ELEMENTS(buffer_sizes);
  const gsize per_buffer = buffer_sizes[__i__ % G_N_ELEMENTS(buffer_sizes)];
  const gsize count = 500; /* fits in one of the element's chunks */
  const sysident_settings settings = settings_of(test);
  const gsize channels = settings.layout.channels;
  g_autoptr(sysident) ident = create(&settings);
  const gsize width = sysident_output_width(ident);
  g_autofree gdouble *frames = simulate(test->plant, count);
  g_autofree gdouble *wanted = g_new(gdouble, count * width);
  for (gsize at = 0; at < count; at += per_buffer)
    sysident_process(ident, frames + at * channels, MIN(per_buffer, count - at),
                     wanted + at * width);

  g_autofree gchar *launch = g_strconcat(test->launch, " report-every=100000", NULL);
  g_autoptr(GstHarness) harness = harness_new(launch, DOUBLES, TEST_RATE, channels);
  assert_equals_int(push_frames(harness, frames, 0, count, per_buffer), GST_FLOW_OK);
  assert_output(harness, wanted, count * width, 0);
  g_autoptr(Posted) posted = finish(harness);
  assert_report_is(posted_report(posted, -1), ident);
}
GST_END_TEST

static const GstAudioFormat formats[] = {GST_AUDIO_FORMAT_S16, GST_AUDIO_FORMAT_S32,
                                         GST_AUDIO_FORMAT_F32, DOUBLES};

GST_START_TEST(long_buffers_in_every_format) {
  const GstAudioFormat format = formats[__i__];
  const gsize samples = (gsize)2 * LONG_FRAMES;
  g_autofree gdouble *frames = simulate_clean(LONG_FRAMES);
  g_autofree gdouble *raw = g_new(gdouble, samples);
  gst_sysident_samples_write(format, frames, raw, samples);
  const gdouble *rounded = gst_sysident_samples_read(format, raw, frames, samples);

  sysident_settings settings = library_settings(2, 2);
  g_autoptr(sysident) ident = create(&settings);
  g_autofree gdouble *wanted = g_new(gdouble, LONG_FRAMES);
  sysident_process(ident, rounded, LONG_FRAMES, wanted);

  g_autoptr(GstHarness) harness = harness_new("rlsident taps=2", format, TEST_RATE, 2);
  push_frames(harness, rounded, 0, LONG_FRAMES, 65536);
  const gdouble half_step[] = {0x1p-16, 0x1p-32, 0x1p-24, 0};
  assert_output(harness, wanted, LONG_FRAMES, half_step[__i__] + ROUNDING);
}
GST_END_TEST

GST_START_TEST(modes_are_unscaled_in_every_format) {
  g_autofree gdouble *frames = simulate(SI_PLANT_JMLS, FRAMES);
  for (gsize i = 0; i < (gsize)4 * FRAMES; i++)
    frames[i] /= 64;
  const GstAudioFormat format = formats[__i__];
  g_autoptr(GstHarness) harness = harness_new(
      "jmlsident taps=1 state-channels=\"<0,1>\" modes=3 output=mode", format, TEST_RATE, 4);
  push_frames(harness, frames, 0, FRAMES, 160);
  g_autoptr(GArray) labels = pull_doubles(harness);
  assert_equals_int(labels->len, FRAMES);
  guint seen = 0;
  for (guint t = 0; t < FRAMES; t++) {
    const gdouble label = g_array_index(labels, gdouble, t) * gst_sysident_full_scale(format);
    fail_unless(label == -1 || label == 0 || label == 1 || label == 2, "label %g", label);
    seen |= label < 0 ? 0 : 1U << (guint)label;
  }
  assert_equals_int(seen, 7);
}
GST_END_TEST

static const struct {
  const gchar *name;
  gdouble value;
  gsize field;
} tunings[] = {
    {"lambda", 0.9, offsetof(sysident_tuning, lambda)},
    {"eta", 0.001, offsetof(sysident_tuning, eta)},
    {"epsilon", 0.25, offsetof(sysident_tuning, epsilon)},
    {"beta", 5, offsetof(sysident_tuning, beta)},
    {"penalty", 0.5, offsetof(sysident_tuning, penalty)},
    {"gamma-bar", 0.2, offsetof(sysident_tuning, gamma_bar)},
};

static void bind_step(GstElement *element, const gchar *name, GstClockTime time, gdouble value) {
  gdouble before = 0;
  g_object_get(element, name, &before, NULL);
  g_autoptr(GstObject) source = GST_OBJECT(gst_interpolation_control_source_new());
  gst_timed_value_control_source_set(GST_TIMED_VALUE_CONTROL_SOURCE(source), 0, before);
  gst_timed_value_control_source_set(GST_TIMED_VALUE_CONTROL_SOURCE(source), time, value);
  fail_unless(gst_object_add_control_binding(
      GST_OBJECT(element), gst_direct_control_binding_new_absolute(GST_OBJECT(element), name,
                                                                   GST_CONTROL_SOURCE(source))));
}

/* Half-way through, by g_object_set() or by a control source. */
GST_START_TEST(tuning_changes_while_playing) {
  const guint index = __i__ / 2;
  const gboolean controlled = __i__ % 2;
  const gsize half = FRAMES / 2;
  g_autofree gdouble *frames = simulate(SI_PLANT_SPARSE, FRAMES);
  sysident_settings settings = library_settings(2, TEST_TAPS);
  settings.tuning.beta = g_str_equal(tunings[index].name, "penalty");
  g_autoptr(GstHarness) harness =
      identifier_harness("rlsident", settings.tuning.beta > 0 ? "beta=1" : "");
  g_autoptr(sysident) ident = create(&settings);
  gdouble wanted[FRAMES];
  sysident_process(ident, frames, half, wanted);
  G_STRUCT_MEMBER(gdouble, &settings.tuning, tunings[index].field) = tunings[index].value;
  sysident_tune(ident, &settings.tuning, NULL);
  sysident_process(ident, frames + 2 * half, half, wanted + half);

  if (controlled)
    bind_step(harness->element, tunings[index].name, half * GST_SECOND / TEST_RATE,
              tunings[index].value);
  push_frames(harness, frames, 0, half, 50);
  if (!controlled)
    g_object_set(harness->element, tunings[index].name, tunings[index].value, NULL);
  push_frames(harness, frames, half, half, 50);
  assert_output(harness, wanted, FRAMES, ROUNDING);
}
GST_END_TEST

GST_START_TEST(adapt_freezes_and_reset_forgets) {
  g_autofree gdouble *frames = simulate_clean(FRAMES);
  g_autoptr(GstHarness) harness = identifier_harness(identifiers[__i__], "report-every=500");
  push_frames(harness, frames, 0, 500, 100);
  g_object_set(harness->element, "adapt", FALSE, NULL);
  push_frames(harness, frames, 500, 500, 100);
  g_signal_emit_by_name(harness->element, "reset");
  push_frames(harness, frames, 1000, 500, 100);

  g_autoptr(Posted) posted = finish(harness);
  assert_coefficients(posted_report(posted, 1), test_response, TEST_TAPS, 1e-6);
  assert_coefficients(posted_report(posted, 2), (gdouble[TEST_TAPS]){0}, TEST_TAPS, 0);
  assert_equals_uint64(report_count(posted_report(posted, 2), "updates"),
                       report_count(posted_report(posted, 0), "updates"));
}
GST_END_TEST

GST_START_TEST(fixed_properties_wait_for_a_restart) {
  g_autofree gdouble *frames = simulate_clean(FRAMES);
  g_autoptr(GstHarness) harness = identifier_harness(identifiers[__i__], "");
  push_frames(harness, frames, 0, 500, 100);
  gst_util_set_object_arg(G_OBJECT(harness->element), "output-channels", "<7,8>");
  g_object_set(harness->element, "taps", 9, "model-location", "absent", NULL);
  gst_harness_set_src_caps(harness, gst_sysident_caps_new(GST_AUDIO_FORMAT_F32, TEST_RATE, 2));
  assert_equals_int(push_frames(harness, frames, 500, 500, 100), GST_FLOW_OK);
  g_autoptr(Posted) posted = finish(harness);
  assert_equals_int(posted->errors->len, 0);
  assert_equals_float(gst_sysident_get_number(posted_report(posted, -1), "taps", 0), TEST_TAPS);
}
GST_END_TEST

GST_START_TEST(flags_say_what_may_change) {
  static const gchar *const tunable[] = {"lambda",    "eta",     "epsilon", "beta",
                                         "gamma-bar", "penalty", "adapt",   NULL};
  static const gchar *const reporting[] = {"report-every", "post-messages", NULL};
  g_autoptr(GstElement) element = gst_element_factory_make(identifiers[__i__], NULL);
  guint count = 0;
  g_autofree GParamSpec **specs =
      g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &count);
  for (guint i = 0; i < count; i++) {
    if (g_type_is_a(g_type_from_name("GstBaseTransform"), specs[i]->owner_type))
      continue;
    const gboolean controllable = g_strv_contains(tunable, specs[i]->name);
    const gboolean playing = controllable || g_strv_contains(reporting, specs[i]->name);
    assert_equals_int(specs[i]->flags & (GST_PARAM_CONTROLLABLE | GST_PARAM_MUTABLE_PLAYING |
                                         GST_PARAM_MUTABLE_READY),
                      (controllable ? GST_PARAM_CONTROLLABLE : 0) |
                          (playing ? GST_PARAM_MUTABLE_PLAYING : GST_PARAM_MUTABLE_READY));
  }
}
GST_END_TEST

static Suite *results_suite(void) {
  Suite *suite = suite_create("results");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_loop_test(tests, element_equals_library, 0,
                      G_N_ELEMENTS(cases) * G_N_ELEMENTS(buffer_sizes));
  tcase_add_loop_test(tests, long_buffers_in_every_format, 0, G_N_ELEMENTS(formats));
  tcase_add_loop_test(tests, modes_are_unscaled_in_every_format, 0, G_N_ELEMENTS(formats));
  tcase_add_loop_test(tests, tuning_changes_while_playing, 0, 2 * G_N_ELEMENTS(tunings));
  tcase_add_loop_test(tests, adapt_freezes_and_reset_forgets, 0, IDENTIFIERS);
  tcase_add_loop_test(tests, fixed_properties_wait_for_a_restart, 0, IDENTIFIERS);
  tcase_add_loop_test(tests, flags_say_what_may_change, 0, IDENTIFIERS);
  return suite;
}

GST_CHECK_MAIN(results)
