/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sysident regimes: has jmlsident find the modes of a log, and labels every row by them. */
#include "console.h"
#include "elements.h"
#include "gstsysidentvalues.h"
#include "identify.h"
#include "jobs.h"
#include "result.h"
#include "scores.h"
#include "table.h"

#include <string.h>

typedef struct {
  const Log *log;
  const sysident_model *model;
  double *probabilities; /* [row][mode] */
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

/* Returns the number of modes that label any row. */
static guint report_visits(const Labels *labels, GstStructure *report) {
  const Log *log = labels->log;
  const guint modes = labels->model->modes;
  gsize rows[SYSIDENT_MAX_MODES] = {0}, visits[SYSIDENT_MAX_MODES] = {0};
  for (gsize row = 0, before = modes; row < log->rows.rows; row++) {
    const guint mode = label_of(labels, row);
    rows[mode]++;
    visits[mode] += mode != before;
    before = mode;
  }
  double dwell[SYSIDENT_MAX_MODES] = {0};
  guint found = 0;
  say("\nOver the whole of \"%s\"\n", log->file);
  for (guint mode = 0; mode < modes; mode++) {
    if (visits[mode] == 0)
      continue;
    found++;
    dwell[mode] = log->period * (double)rows[mode] / (double)visits[mode];
    say("  Mode %u: %zu row%s in %zu visit%s, of %.4g %s on average\n", mode, COUNTED(rows[mode]),
        COUNTED(visits[mode]), dwell[mode], log_unit(log, dwell[mode]));
  }
  gst_sysident_set_array(report, "dwell-time", dwell, 1, &modes);
  return found;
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
      if (labels->model->occupancy[mode] > 0)
        draw_rows(figure, log, own, 1, label, canvas_palette(mode));
    }
  }
  for (guint mode = 0; mode < modes; mode++) {
    if (labels->model->occupancy[mode] == 0)
      continue;
    g_autofree char *title = g_strdup_printf("Probability of mode %u", mode);
    figure_add_panel(figure, title);
    draw_rows(figure, log, labels->probabilities + mode, modes, NULL, canvas_palette(mode));
  }
  figure_save(figure, output);
}

static GstStructure *find_modes(const Options *options, const Log *log) {
  g_autofree guint *dead_times = g_new0(guint, log->inputs);
  /* The inputs may act at once or a row later. */
  const guint order = MAX(options->order, 0);
  const Structure structure = {.order = order, .taps = order + 1, .dead_times = dead_times};
  GstElement *element = element_new("jmlsident");
  g_object_set(element, "modes", MAX(options->modes, 0), "report-every", G_MAXUINT, NULL);
  GstStructure *report = NULL;
  identify(options, log, &structure, element, result_keep_last, &report, NULL);
  return report;
}

static void run(const Options *options) {
  identify_check_settings(options, "jmlsident");
  g_autoptr(Log) log = log_read(options, options->files[0], options->input, options->output, FALSE);
  const gsize file_rows = log->rows.rows;
  g_autofree size_t *places = g_new(size_t, file_rows);
  log_tidy(log, options->order > 0 || identify_terms_are_set(options) ? 0 : SYSIDENT_KEEP_STEPS,
           places);
  g_autoptr(GstStructure) report = find_modes(options, log);
  g_autoptr(GstSysidentModel) model = result_model(report);

  g_autofree double *probabilities = g_new(double, log->rows.rows * model->model.modes);
  sysident_error error;
  check_status(
      sysident_smooth_modes(&model->layout, &model->model, &log->rows, probabilities, &error),
      &error);
  const Labels labels = {log, &model->model, probabilities};
  result_say_model(report);
  const guint found = report_visits(&labels, report);
  if ((int)found < options->modes)
    warn("Only %u of the %d modes could be told apart. A longer log, or inputs that move more, may "
         "show the others.",
         found, options->modes);
  else if (found == 1 && options->modes == NOT_GIVEN)
    note("One model explains the whole log. If there are regimes, --modes finds fainter ones.");
  if (options->save)
    save(&labels, places, file_rows, options->save);
  if (options->plot)
    draw(&labels, options->plot);
  result_print_json(options, report);
}

const Job job_regimes = {
    .name = "regimes",
    .purpose = "Finds the regimes in a log, the model of each, and the regime of every row.",
    .operands = "LOG [--input COLUMNS] --output COLUMNS",
    .least_files = 1,
    .most_files = 1,
    .options = (const char *const[]){"input", "output", "modes", "order", "time", "save", NULL},
    .required = (const char *const[]){"output", NULL},
    .save_operand = "LABELS.csv",
    .save_help = "Each row's mode, and the probability of each mode",
    .examples = "The model is static, with a constant, unless --order is given.\n"
                "--set takes the properties of csvparse and jmlsident.\n\n"
                "Examples:\n"
                "  sysident regimes valve.csv --input opening --output flow --save labels.csv\n"
                "  sysident regimes nile.csv --output volume --modes 2 --plot nile.png",
    .run = run,
};
