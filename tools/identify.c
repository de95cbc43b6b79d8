/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The element has one delay for all its inputs, and a hole costs it every row whose history reaches
 * that far. So the inputs are delayed here, and the reports are put back into the log's terms. */
#include "identify.h"

#include "console.h"
#include "elements.h"
#include "gstsysidentvalues.h"
#include "result.h"
#include "runner.h"

#include <math.h>
#include <string.h>

typedef struct {
  const Log *log;
  guint *lags; /* [channel]: by which it is delayed here */
  guint shortest, longest;
  ReportFunc on_report;
  gpointer user_data;
  GstStructure **unchanged;
} Run;

void identify_check_settings(const Options *options, const char *factory) {
  settings_check(options, (const char *[]){"csvparse", factory, NULL});
  settings_refuse(options,
                  (const char *[]){"input-channels", "output-channels", "state-channels", NULL},
                  "--input and --output choose the columns");
  settings_refuse(options, (const char *[]){"output", NULL}, "sysident apply writes signals");
  if (settings_find(options, "model-location") &&
      (options->order != NOT_GIVEN || options->dead_time != NOT_GIVEN))
    fail_usage("A stored model has its own order and dead time.");
}

gboolean identify_terms_are_set(const Options *options) {
  return settings_find(options, "taps") || settings_find(options, "delay") ||
         settings_find(options, "feedback") || settings_find(options, "model-location") ||
         settings_find(options, "initial-coefficients");
}

guint identify_delay_of(const Structure *structure, const sysident_layout *layout, guint input) {
  guint shortest = G_MAXUINT;
  for (guint i = 0; i < layout->inputs.count; i++)
    shortest = MIN(shortest, structure->dead_times[i]);
  return layout->delay + structure->dead_times[input] - shortest;
}

gboolean identify_has_term(const Structure *structure, const sysident_layout *layout, guint index) {
  const sysident_term term = sysident_layout_regressor(layout, index);
  if (term.kind != SYSIDENT_TERM_INPUT)
    return TRUE;
  guint longest = 0;
  for (guint input = 0; input < layout->inputs.count; input++)
    longest = MAX(longest, identify_delay_of(structure, layout, input));
  const guint own = identify_delay_of(structure, layout, term.channel);
  return term.lag >= own && term.lag < own + layout->taps - (longest - layout->delay);
}

/* From [row][the element's regressor] to [row][the log's]. */
static double *widen(const Run *run, const GstSysidentModel *fitted, const double *values,
                     guint wide) {
  const gsize inputs = run->log->inputs, taps = fitted->layout.taps;
  const gsize narrow = fitted->model.regressors, others = narrow - inputs * taps;
  const gsize rows = (gsize)fitted->model.modes * fitted->model.targets;
  double *result = g_new0(double, rows *wide);
  for (gsize row = 0; values && row < rows; row++) {
    for (gsize input = 0; input < inputs; input++)
      memcpy(result + row * wide + input * (wide - others) / inputs + run->lags[input] -
                 run->shortest,
             values + row * narrow + input * taps, taps * sizeof *values);
    memcpy(result + (row + 1) * wide - others, values + (row + 1) * narrow - others,
           others * sizeof *values);
  }
  return result;
}

static void restore_lags(const Run *run, GstStructure *report) {
  g_autoptr(GstSysidentModel) fitted = result_model(report);
  sysident_layout layout = fitted->layout;
  layout.delay += run->shortest;
  layout.taps += run->longest - run->shortest;
  gst_sysident_report_set_layout(report, &layout, (const char *const *)fitted->names);
  result_drop_state(report);
  if (run->longest == run->shortest)
    return;
  const guint wide = sysident_layout_regressors(&layout);
  g_autofree double *coefficients = widen(run, fitted, fitted->model.coefficients, wide);
  g_autofree double *errors = widen(run, fitted, fitted->model.std_errors, wide);
  const guint shape[] = {fitted->model.modes, fitted->model.targets, wide};
  const guint skipped = !fitted->switching, rank = G_N_ELEMENTS(shape) - skipped;
  gst_sysident_set_array(report, "coefficients", coefficients, rank, shape + skipped);
  gst_sysident_set_array(report, "std-errors", errors, rank, shape + skipped);
  gst_structure_remove_field(report, "covariance");
}

/* The element has had only the rate, which is a whole number. */
static void restore_times(const Run *run, GstStructure *report, const char *name) {
  guint shape[2];
  g_autofree double *times = gst_sysident_get_array(report, name, G_N_ELEMENTS(shape), shape);
  if (!times)
    return;
  const double ratio = run->log->period / gst_sysident_get_number(report, "sample-period", 1);
  for (guint i = 0; i < shape[0] * shape[1]; i++)
    times[i] *= ratio;
  gst_sysident_set_array(report, name, times, G_N_ELEMENTS(shape), shape);
}

static void take_report(GstStructure *report, gpointer user_data) {
  const Run *run = user_data;
  if (run->unchanged)
    result_keep_last(report, run->unchanged);
  if (run->longest > 0)
    restore_lags(run, report);
  /* The first rows lack only their history, or are a rest that was assumed. */
  const Log *log = run->log;
  const guint64 lacking = MAX(run->longest, log->rest);
  const guint64 skipped = (guint64)gst_sysident_get_number(report, "skipped", 0);
  gst_structure_set(report, "skipped", G_TYPE_UINT64, skipped - MIN(skipped, lacking), NULL);
  restore_times(run, report, "time-constants");
  restore_times(run, report, "resonances");
  gst_structure_set(report, "sample-period", G_TYPE_DOUBLE, run->log->period, NULL);
  if (run->log->time_column)
    gst_structure_set(report, "time-column", G_TYPE_STRING, run->log->time_column, NULL);
  run->on_report(report, run->user_data);
}

/* Returns the delay that is left to the element. In closed loop, it would distrust a lag of 0. */
static guint share_delays(Run *run, const Structure *structure, gboolean has_holes) {
  const guint inputs = run->log->inputs;
  guint common = inputs == 0 ? 0 : has_holes ? 1 : G_MAXUINT;
  for (guint input = 0; input < inputs; input++)
    common = MIN(common, structure->dead_times[input]);
  run->shortest = inputs ? G_MAXUINT : 0;
  for (guint input = 0; input < inputs; input++) {
    run->lags[input] = structure->dead_times[input] - common;
    run->shortest = MIN(run->shortest, run->lags[input]);
    run->longest = MAX(run->longest, run->lags[input]);
  }
  return common;
}

static void feed(Runner *runner, const Run *run, const sysident_log *rows) {
  g_autofree double *delayed = g_new(double, (gsize)CHUNK_FRAMES * rows->channels);
  for (gsize first = 0; first < rows->rows; first += CHUNK_FRAMES) {
    const gsize count = MIN(CHUNK_FRAMES, rows->rows - first);
    if (run->longest > 0)
      sysident_log_delay(rows, run->lags, first, count, delayed);
    runner_push(runner, 0, run->longest > 0 ? delayed : rows->values + first * rows->channels,
                count);
    runner_pull(runner, NULL, first ? CHUNK_FRAMES : 0, run->log->outputs);
    show_progress("Fitting", first, rows->rows);
  }
  runner_finish(runner);
}

static void set_start(GstElement *element, const GArray *start) {
  g_autoptr(GstStructure) holder = gst_structure_new_empty("start");
  gst_sysident_set_array(holder, "values", &g_array_index(start, double, 0), 1, &start->len);
  g_object_set_property(G_OBJECT(element), "initial-coefficients",
                        gst_structure_get_value(holder, "values"));
}

void identify(const Options *options, const Log *log, const Structure *structure,
              GstElement *element, ReportFunc on_report, gpointer user_data,
              GstStructure **unchanged) {
  g_autofree guint *lags = g_new0(guint, log->rows.channels);
  Run run = {.log = log,
             .lags = lags,
             .on_report = on_report,
             .user_data = user_data,
             .unchanged = unchanged};
  const gboolean skips_holes = !structure->interpolate && log_has_holes(log);
  const guint delay =
      share_delays(&run, structure, skips_holes && !identify_terms_are_set(options));
  if (!settings_find(options, "model-location"))
    g_object_set(element, "taps", log->inputs ? structure->taps : 0, "delay", delay, "feedback",
                 structure->order, "intercept", TRUE, NULL);
  if (structure->start)
    set_start(element, structure->start);
  settings_apply(options, element);
  element_set_channels(element, "input-channels", 0, log->inputs);
  element_set_channels(element, "output-channels", log->inputs, log->outputs);

  g_autofree double *storage = NULL;
  const sysident_log rows = log_filled(log, structure->interpolate ? log->inputs : 0, &storage);
  g_autoptr(Runner) runner = runner_new(element, take_report, &run);
  runner_add_input(runner, "sink", log->rate, rows.channels, (const char *const *)log->names);
  runner_start(runner);
  feed(runner, &run, &rows);
}
