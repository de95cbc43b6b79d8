/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sysident regimes: fits a switching model to a whole log, and labels every row by it. */
#include "console.h"
#include "elements.h"
#include "gstsysidentreport.h"
#include "gstsysidentvalues.h"
#include "jobs.h"
#include "result.h"
#include "scores.h"
#include "table.h"

#include <string.h>

/* Those of jmlsident's properties that mean something for a whole log. */
static const char *const PROPERTIES[] = {"taps",  "delay",     "feedback", "intercept",
                                         "modes", "max-modes", "robust",   NULL};

typedef struct {
  const Log *log;
  const sysident_model *model;
  const double *probabilities; /* [row][mode] */
} Labels;

static guint label_of(const Labels *labels, gsize row) {
  const double *own = labels->probabilities + row * labels->model->modes;
  guint best = 0;
  for (guint mode = 1; mode < labels->model->modes; mode++)
    best = own[mode] > own[best] ? mode : best;
  return best;
}

/* One line for each row of the file, in the file's order. */
static void save(const Labels *labels, const size_t *places, gsize rows, const Output *output) {
  const guint modes = labels->model->modes;
  GPtrArray *names = g_ptr_array_new();
  g_ptr_array_add(names, g_strdup("mode"));
  for (guint mode = 0; mode < modes; mode++)
    g_ptr_array_add(names, g_strdup_printf("p%u", mode));
  Table *table = table_create(output, names);
  double line[SYSIDENT_MAX_MODES + 1];
  for (gsize row = 0; row < rows; row++) {
    const gboolean placed = places[row] != SIZE_MAX;
    line[0] = placed ? (double)label_of(labels, places[row]) : -1;
    for (guint mode = 0; mode < modes; mode++)
      line[1 + mode] = placed ? labels->probabilities[places[row] * modes + mode] : NAN;
    table_add_rounded_row(table, line);
  }
  table_finish(table);
}

static void say_visits(const Log *log, const sysident_regimes *found) {
  const sysident_model *model = &found->model;
  const gboolean one_variance = found->shared_variance && model->modes > 1;
  say("\nOver the whole of \"%s\": log likelihood %.3f%s\n", log->file, found->log_likelihood,
      one_variance ? ", with one variance for all modes" : "");
  for (guint mode = 0; mode < model->modes && model->modes > 1; mode++) {
    const double dwell = log->period * found->dwell[mode];
    say("  Mode %u: about %.0f rows, in visits of %.4g %s on average\n", mode,
        model->occupancy[mode] * (double)log->rows.rows, dwell, log_unit(log, dwell));
  }
}

static void draw(const Labels *labels, const Output *output) {
  const Log *log = labels->log;
  const guint modes = labels->model->modes;
  g_autoptr(Figure) figure = figure_for_log(log);
  g_autofree double *storage = NULL;
  const sysident_log rows = log_filled(log, log->rows.channels, &storage);
  g_autofree double *own = g_new(double, rows.rows);
  for (guint channel = log->inputs; channel < rows.channels; channel++) {
    g_autofree char *name = log_channel_name(log, channel);
    figure_add_panel(figure, name);
    for (guint mode = 0; mode < modes; mode++) {
      /* A visit is joined to the row before it, so that one of a single row shows. */
      for (gsize row = 0; row < rows.rows; row++)
        own[row] =
            label_of(labels, row) == mode || label_of(labels, MIN(row + 1, rows.rows - 1)) == mode
                ? rows.values[row * rows.channels + channel]
                : NAN;
      g_autofree char *label = g_strdup_printf("mode %u", mode);
      Curve curve = curve_of_rows(log, own, 1, label, canvas_palette(mode));
      curve.measured = TRUE;
      figure_add_curve(figure, curve);
    }
  }
  for (guint mode = 0; mode < modes && modes > 1; mode++) {
    g_autofree char *title = g_strdup_printf("Probability of mode %u", mode);
    figure_add_panel(figure, title);
    draw_rows(figure, log, labels->probabilities + mode, modes, NULL, canvas_palette(mode));
  }
  figure_save(figure, output);
}

/* A jmlsident that only holds the settings. */
static GstElement *take_settings(const Options *options) {
  settings_check(options, (const char *[]){"csvparse", "jmlsident", NULL});
  GstElement *element = gst_object_ref_sink(element_new("jmlsident"));
  guint count = 0;
  g_autofree GParamSpec **all = g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &count);
  g_autoptr(GstElement) parser = gst_object_ref_sink(element_new("csvparse"));
  for (guint i = 0; i < count; i++)
    if (!g_strv_contains(PROPERTIES, all[i]->name) &&
        !g_object_class_find_property(G_OBJECT_GET_CLASS(parser), all[i]->name))
      settings_refuse(options, (const char *[]){all[i]->name, NULL},
                      "it is for jmlsident in a pipeline, and this job fits the whole log at once");
  /* The inputs may act at once or a row later. */
  const guint order = MAX(options->order, 0);
  g_object_set(element, "taps", options->input ? order + 1 : 0, "feedback", order, "intercept",
               TRUE, "modes", MAX(options->modes, 0), NULL);
  settings_apply(options, element);
  return element;
}

static sysident_regime_settings settings_of(const Options *options, GstElement *element) {
  sysident_regime_settings settings = {0};
  gboolean robust = TRUE;
  g_object_get(element, "modes", &settings.modes, "max-modes", &settings.max_modes, "robust",
               &robust, NULL);
  settings.no_outliers = !robust;
  if (g_strcmp0(options->variance, "shared") == 0)
    settings.variance = SYSIDENT_VARIANCE_SHARED;
  else if (g_strcmp0(options->variance, "separate") == 0)
    settings.variance = SYSIDENT_VARIANCE_SEPARATE;
  else if (options->variance && strcmp(options->variance, "auto") != 0)
    fail_usage("--variance takes shared, separate or auto, not \"%s\".", options->variance);
  return settings;
}

/* `channels` has room for the log's. */
static sysident_layout layout_of(GstElement *element, const Log *log, guint *channels) {
  for (guint channel = 0; channel < log->rows.channels; channel++)
    channels[channel] = channel;
  sysident_layout layout = {.channels = log->rows.channels,
                            .inputs = {channels, log->inputs},
                            .outputs = {channels + log->inputs, log->outputs}};
  gboolean intercept = TRUE;
  g_object_get(element, "taps", &layout.taps, "delay", &layout.delay, "feedback", &layout.feedback,
               "intercept", &intercept, NULL);
  layout.intercept = intercept;
  return layout;
}

static GstStructure *make_report(GstElement *element, const Log *log, const sysident_layout *layout,
                                 const sysident_regimes *found) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  GstStructure *report =
      gst_sysident_report_new(element, log->rows.rows, &segment, 0,
                              gst_util_uint64_scale(log->rows.rows, GST_SECOND, log->rate));
  gst_sysident_report_set_layout(report, layout, (const char *const *)log->names);
  gst_sysident_report_set_model(report, &found->model, TRUE);
  gst_structure_set(report, "rate", G_TYPE_INT, (gint)log->rate, "sample-period", G_TYPE_DOUBLE,
                    log->period, "updates", G_TYPE_UINT64,
                    (guint64)(found->fitted - found->outliers), "outliers", G_TYPE_UINT64,
                    (guint64)found->outliers, "skipped", G_TYPE_UINT64, (guint64)found->skipped,
                    "log-likelihood", G_TYPE_DOUBLE, found->log_likelihood, "shared-variance",
                    G_TYPE_BOOLEAN, (gboolean)found->shared_variance, NULL);
  if (log->time_column)
    gst_structure_set(report, "time-column", G_TYPE_STRING, log->time_column, NULL);
  double dwell[SYSIDENT_MAX_MODES];
  for (guint mode = 0; mode < found->model.modes; mode++)
    dwell[mode] = log->period * found->dwell[mode];
  gst_sysident_set_array(report, "dwell-time", dwell, 1, &found->model.modes);
  return report;
}

static void run(const Options *options) {
  g_autoptr(GstElement) element = take_settings(options);
  const sysident_regime_settings settings = settings_of(options, element);
  g_autoptr(Log) log = log_read(options, options->files[0], options->input, options->output, FALSE);
  if (!settings.no_outliers)
    log_screen(log, sysident_log_screen_brief_codes);
  g_autofree guint *channels = g_new(guint, log->rows.channels);
  const sysident_layout layout = layout_of(element, log, channels);
  const gsize file_rows = log->rows.rows;
  g_autofree size_t *places = g_new(size_t, file_rows);
  log_tidy(log, sysident_layout_history(&layout) > 0 ? 0 : SYSIDENT_KEEP_STEPS, places);

  sysident_regimes *found = NULL;
  sysident_error error;
  check_status(sysident_fit_regimes(&layout, &log->rows, &settings, &found, &error), &error);
  g_autoptr(GstStructure) report = make_report(element, log, &layout, found);
  result_say_model(report);
  say_visits(log, found);
  const guint modes = found->model.modes;
  if (modes < settings.modes)
    warn("Only %u of the %u modes could be told apart. A longer log, or inputs that move more, may "
         "show the others.",
         modes, settings.modes);
  else if (modes == 1 && !settings.modes)
    note("One model explains the whole log. If there are regimes, --modes finds fainter ones.");
  else if (modes == settings.max_modes && !settings.modes)
    warn("All %u places for modes are taken. --set max-modes= allows more.", modes);
  const Labels labels = {log, &found->model, found->probabilities};
  if (options->save)
    save(&labels, places, file_rows, options->save);
  if (options->plot)
    draw(&labels, options->plot);
  result_print_json(options, report);
  sysident_regimes_free(found);
}

const Job job_regimes = {
    .name = "regimes",
    .purpose = "Finds the regimes in a log, the model of each, and the regime of every row.",
    .operands = "LOG [--input COLUMNS] --output COLUMNS",
    .least_files = 1,
    .most_files = 1,
    .options = (const char *const[]){"input", "output", "modes", "order", "variance", "time",
                                     "save", NULL},
    .required = (const char *const[]){"output", NULL},
    .save_operand = "LABELS.csv",
    .save_help = "Each row's mode, and the probability of each mode",
    .examples = "The model is static, with a constant, unless --order is given.\n"
                "--set takes the properties of csvparse, and jmlsident's taps, delay, feedback,\n"
                "intercept, max-modes and robust.\n\n"
                "Examples:\n"
                "  sysident regimes valve.csv --input opening --output flow --save labels.csv\n"
                "  sysident regimes nile.csv --output volume --plot nile.png",
    .run = run,
};
