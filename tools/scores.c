/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scores.h"

#include "console.h"
#include "gstsysidentvalues.h"
#include "result.h"

double *simulate_log(const GstSysidentModel *model, const Log *log) {
  g_autofree double *storage = NULL;
  const sysident_log rows = log_filled(log, model->layout.feedback ? log->inputs : 0, &storage);
  double *simulated = g_new(double, rows.rows * model->model.targets);
  sysident_error error;
  check_status(
      sysident_free_run(&model->layout, model->model.coefficients, &rows, simulated, &error),
      &error);
  return simulated;
}

double *predict_log(const GstSysidentModel *model, const Log *log) {
  const sysident_model *fitted = &model->model;
  const gboolean unstable = fitted->time_constants && fitted->time_constants[0] < 0;
  const gboolean runs_free = fitted->noise_coefficients && !unstable;
  double *predicted =
      runs_free ? simulate_log(model, log) : g_new(double, log->rows.rows * fitted->targets);
  if (runs_free)
    sysident_predict_noise(&model->layout, fitted->noise_coefficients, &log->rows, predicted);
  else
    sysident_predict(&model->layout, fitted->coefficients, &log->rows, predicted);
  return predicted;
}

static sysident_score *compare(const Log *log, const double *modelled) {
  sysident_score *scores = g_new(sysident_score, log->outputs);
  const double *measured = log->rows.values + log->rest * log->rows.channels + log->inputs;
  for (guint i = 0; i < log->outputs; i++)
    scores[i] =
        sysident_compare(measured + i, log->rows.channels, modelled + log->rest * log->outputs + i,
                         log->outputs, log->rows.rows - log->rest);
  return scores;
}

Scores *scores_new(const GstSysidentModel *model, const Log *log) {
  Scores *scores = g_new(Scores, 1);
  scores->log = log;
  g_autofree double *predicted = model->layout.feedback ? predict_log(model, log) : NULL;
  scores->simulated = simulate_log(model, log);
  scores->free_run = compare(log, scores->simulated);
  scores->one_step = predicted ? compare(log, predicted)
                               : g_memdup2(scores->free_run, log->outputs * sizeof(sysident_score));
  return scores;
}

void scores_free(Scores *scores) {
  g_free(scores->simulated);
  g_free(scores->free_run);
  g_free(scores->one_step);
  g_free(scores);
}

void scores_report(const Scores *scores, GstStructure *report, const char *fit, const char *rms) {
  const guint targets = scores->log->outputs;
  g_autofree double *values = g_new(double, 2 * (gsize)targets);
  for (guint i = 0; i < targets; i++) {
    values[i] = scores->free_run[i].fit;
    values[targets + i] = scores->one_step[i].error_rms;
  }
  gst_sysident_set_array(report, fit, values, 1, &targets);
  gst_sysident_set_array(report, rms, values + targets, 1, &targets);
}

void scores_say(const Scores *scores, const GstSysidentModel *model) {
  const Log *log = scores->log;
  say("\nOn \"%s\"\n", log->file);
  for (guint i = 0; i < log->outputs; i++) {
    g_autofree char *name = log_channel_name(log, log->inputs + i);
    const sysident_score *run = &scores->free_run[i], *step = &scores->one_step[i];
    if (!model->layout.feedback)
      say("  %s: fit %.1f%%, residual rms %.4g over %zu row%s\n", name, run->fit, run->error_rms,
          COUNTED(run->rows));
    else if (log->inputs)
      say("  %s: fit %.1f%% in a free run from the inputs alone\n", name, run->fit);
    if (model->layout.feedback && step->rows)
      say("  %s: residual rms %.4g one row ahead, over %zu row%s\n", name, step->error_rms,
          COUNTED(step->rows));
  }
}

char *log_channel_name(const Log *log, guint channel) {
  return gst_sysident_channel_name((const char *const *)log->names, channel);
}

Figure *figure_for_log(const Log *log) {
  return figure_new(log->has_clock ? "time (s)" : "row");
}

Curve curve_of_rows(const Log *log, const double *values, gsize stride, const char *label,
                    Colour colour) {
  return (Curve){.times = log->rows.times + log->rest,
                 .values = values + log->rest * stride,
                 .count = log->rows.rows - log->rest,
                 .stride = stride,
                 .label = label,
                 .colour = colour};
}

void draw_rows(Figure *figure, const Log *log, const double *values, gsize stride,
               const char *label, Colour colour) {
  figure_add_curve(figure, curve_of_rows(log, values, stride, label, colour));
}

/* An input's lone pulse is no outlier. */
void draw_channel(Figure *figure, const Log *log, guint channel, const char *label, Colour colour) {
  g_autofree double *storage = NULL;
  const sysident_log rows = log_filled(log, channel + 1, &storage);
  Curve curve = curve_of_rows(log, rows.values + channel, rows.channels, label, colour);
  curve.measured = channel >= log->inputs;
  figure_add_curve(figure, curve);
}

void scores_draw(const Scores *scores, Figure *figure) {
  const Log *log = scores->log;
  for (guint i = 0; i < log->outputs; i++) {
    g_autofree char *name = log_channel_name(log, log->inputs + i);
    g_autofree char *title =
        g_strdup_printf("%s in %s: fit %.1f%%", name, log->file, scores->free_run[i].fit);
    figure_add_panel(figure, title);
    draw_channel(figure, log, log->inputs + i, "measured", COLOUR_RULE);
    draw_rows(figure, log, scores->simulated + i, log->outputs, "model, from the inputs alone",
              canvas_palette(0));
  }
}
