/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "apply.h"
#include "console.h"
#include "elements.h"
#include "scores.h"
#include "table.h"

/* The names of some of a model's channels as a list for csvparse. NULL if one has none. */
static char *column_list(const GstSysidentModel *model, const guint *index, guint count) {
  g_autoptr(GString) list = g_string_new(NULL);
  for (guint i = 0; i < count; i++) {
    const char *name = model->names ? model->names[index ? index[i] : i] : "";
    if (!*name)
      return NULL;
    g_autoptr(GString) quoted = g_string_new(name);
    g_string_replace(quoted, "\"", "\"\"", 0);
    g_string_append_printf(list, "%s\"%s\"", i ? "," : "", quoted->str);
  }
  return count ? g_strdup(list->str) : NULL;
}

/* The outputs serve only for the first state, so a log may lack them. */
static Log *read_for_free_run(const Options *options, const GstSysidentModel *model) {
  const sysident_layout *layout = &model->layout;
  const char *file = options->files[1];
  g_autofree char *inputs = options->input
                                ? g_strdup(options->input)
                                : column_list(model, layout->inputs.index, layout->inputs.count);
  g_autofree char *outputs = options->output
                                 ? g_strdup(options->output)
                                 : column_list(model, layout->outputs.index, layout->outputs.count);
  Log *log = NULL;
  if (inputs && outputs && (options->output || g_file_test(file, G_FILE_TEST_IS_REGULAR)))
    log = log_read(options, file, inputs, outputs, !options->output);
  log = log ? log : log_read(options, file, inputs, NULL, FALSE);
  if (log->inputs != layout->inputs.count ||
      (log->outputs && log->outputs != layout->outputs.count))
    fail("The model takes %zu input%s and gives %zu output%s. Say which columns of \"%s\" they are "
         "with --input and --output.",
         COUNTED(layout->inputs.count), COUNTED(layout->outputs.count), file);
  return log;
}

static Log *read_for(const Options *options, const Saved *saved) {
  if (saved->model && !saved->in_element)
    return read_for_free_run(options, saved->model);
  g_autofree char *own = saved->model && !options->input && !options->output
                             ? column_list(saved->model, NULL, saved->model->layout.channels)
                             : NULL;
  return log_read(options, options->files[1], own ? own : options->input, options->output, FALSE);
}

/* The log has the inputs and then the outputs, wherever the model had them. */
static double *run_free(const GstSysidentModel *model, Log *log) {
  const guint outputs = model->layout.outputs.count, width = log->inputs + outputs;
  if (log->outputs == 0)
    log_add_empty_outputs(log, outputs);
  g_autofree guint *channels = g_new(guint, width);
  for (guint i = 0; i < width; i++)
    channels[i] = i;
  GstSysidentModel placed = *model;
  placed.layout.channels = width;
  placed.layout.inputs.index = channels;
  placed.layout.outputs.index = channels + log->inputs;
  return simulate_log(&placed, log);
}

static double *run_filter(const Options *options, const Saved *saved, const Log *log,
                          guint *width) {
  const sysident_log *rows = &log->rows;
  g_autoptr(Filter) filter =
      saved->model ? filter_from_element(options, saved->model, log->rate, rows->channels,
                                         (const char *const *)log->names)
                   : filter_from_impulse(impulse_load(options->files[0]), rows->channels);
  *width = filter_outputs(filter);
  double *out = g_new(double, rows->rows **width);
  for (gsize first = 0, block = filter_block(filter); first < rows->rows; first += block)
    filter_process(filter, rows->values + first * rows->channels, MIN(block, rows->rows - first),
                   out + first * *width);
  return out;
}

static char *output_name(const Options *options, const Saved *saved, guint index) {
  if (g_strcmp0(settings_find(options, "output"), "mode") == 0)
    return g_strdup("mode");
  const GstSysidentModel *model = saved->model;
  return gst_sysident_channel_name(model ? (const char *const *)model->names : NULL,
                                   model ? sysident_layout_target(&model->layout, index).channel
                                         : index);
}

static void draw(const Options *options, const Saved *saved, const Log *log, const double *out,
                 guint width) {
  g_autoptr(Figure) figure = figure_for_log(log);
  for (guint i = 0; i < width; i++) {
    g_autofree char *name = output_name(options, saved, i);
    figure_add_panel(figure, name);
    if (i < log->outputs && !saved->in_element)
      draw_channel(figure, log, log->inputs + i, "measured", COLOUR_RULE);
    draw_rows(figure, log, out + i, width, "model", canvas_palette(0));
  }
  for (guint input = 0; input < log->inputs; input++) {
    g_autofree char *name = log_channel_name(log, input);
    figure_add_panel(figure, name);
    draw_channel(figure, log, input, NULL, COLOUR_FAINT_INK);
  }
  figure_save(figure, options->plot);
}

Written apply_to_log(const Options *options, const Saved *saved) {
  const GstSysidentModel *model = saved->model;
  g_autoptr(Log) log = read_for(options, saved);
  const gsize rows = log->rows.rows;
  g_autofree size_t *places = g_new(size_t, rows);
  for (gsize row = 0; row < rows; row++)
    places[row] = row;
  if (!model || model->switching || sysident_layout_history(&model->layout) > 0)
    log_tidy(log, model && model->timed && log->has_clock ? fmax(model->period, 0) : 0, places);
  else
    log_ignore_time(log);

  guint width = model ? model->model.targets : 0;
  g_autofree double *out =
      model && !saved->in_element ? run_free(model, log) : run_filter(options, saved, log, &width);
  GPtrArray *names = g_ptr_array_new();
  g_autofree double *missing = g_new(double, width);
  for (guint i = 0; i < width; i++) {
    g_ptr_array_add(names, output_name(options, saved, i));
    missing[i] = NAN;
  }
  Table *table = table_create(options->save, names);
  for (gsize row = 0; row < rows; row++)
    table_add_row(table, places[row] == SIZE_MAX ? missing : out + places[row] * width);
  table_finish(table);
  if (options->plot)
    draw(options, saved, log, out, width);
  return (Written){rows, width};
}
