/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plants.h"

#include "gstsysidentmodel.h"

const gchar *const identifiers[IDENTIFIERS] = {"rlsident", "jmlsident"};
const gdouble test_response[TEST_TAPS] = {0.5, -0.25, 0.125, 0.3};

static gdouble *generate(const si_sim_settings *settings, gsize count) {
  si_sim *sim = si_sim_create(settings);
  gdouble *frames = g_new(gdouble, count * si_sim_layout(sim)->channels);
  si_sim_generate(sim, frames, count, NULL);
  si_sim_destroy(sim);
  return frames;
}

gdouble *simulate(si_plant plant, gsize count) {
  const si_sim_settings settings = si_sim_defaults(plant, 0);
  return generate(&settings, count);
}

gdouble *simulate_clean(gsize count) {
  si_sim_settings settings = si_sim_defaults(SI_PLANT_FIR, 0);
  settings.taps = TEST_TAPS;
  settings.coefficients = test_response;
  settings.snr = INFINITY;
  gdouble *frames = generate(&settings, count);
  for (gsize i = 0; i < 2 * count; i++)
    frames[i] /= 8;
  return frames;
}

GstHarness *identifier_harness(const gchar *element, const gchar *properties) {
  g_autofree gchar *launch = g_strdup_printf("%s taps=%d %s", element, TEST_TAPS, properties);
  return harness_new(launch, DOUBLES, TEST_RATE, 2);
}

sysident_settings library_settings(guint channels, guint taps) {
  sysident_settings settings = settings_for(channels, taps);
  settings.tuning.rate = TEST_RATE;
  return settings;
}

void assert_close(const gdouble *found, const gdouble *wanted, gsize count, gdouble tolerance) {
  for (gsize i = 0; i < count; i++)
    if (!(fabs(found[i] - wanted[i]) <= tolerance))
      ck_abort_msg("value %zu is %.17g, not %.17g", i, found[i], wanted[i]);
}

void assert_output(GstHarness *harness, const gdouble *wanted, gsize count, gdouble tolerance) {
  g_autoptr(GArray) output = pull_doubles(harness);
  assert_equals_uint64(output->len, count);
  assert_close((gdouble *)output->data, wanted, count, tolerance);
}

void assert_coefficients(const GstStructure *report, const gdouble *wanted, gsize count,
                         gdouble tolerance) {
  g_autoptr(GstSysidentModel) read = gst_sysident_model_from_report(report, NULL);
  const sysident_model *model = read ? &read->model : NULL;
  if (!model || (gsize)model->modes * model->targets * model->regressors < count)
    ck_abort_msg("the report has no model of %zu coefficients", count);
  else
    assert_close(model->coefficients, wanted, count, tolerance);
}

guint64 report_count(const GstStructure *report, const gchar *name) {
  guint64 count = 0;
  fail_unless(gst_structure_get_uint64(report, name, &count), "no %s", name);
  return count;
}

Posted *finish(GstHarness *harness) {
  gst_harness_push_event(harness, gst_event_new_eos());
  return harness_posted(harness);
}
