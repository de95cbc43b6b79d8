/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "transfer.h"

#include "console.h"
#include "result.h"
#include "scores.h"

enum {
  FREQUENCIES = 400,
  SETTLING_TIME_CONSTANTS = 6,
  FEWEST_STEP_ROWS = 16,
  MOST_PAIRS = 4, /* of an output and an input that are drawn */
};

#define NYQUIST 0.5

static gboolean has_transfer(const GstSysidentModel *model) {
  return model->layout.feedback && model->layout.inputs.count && model->layout.taps;
}

static void append_list(GString *text, const double *values, guint count, double sign) {
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  for (guint i = 0; i < count; i++)
    g_string_append_printf(text, "%s%s", text->len ? ", " : "",
                           g_ascii_formatd(digits, sizeof digits, "%.14g", sign * values[i]));
}

/* An argument: the list, and so many zeros after it. */
static void say_padded(const char *list, guint zeros, gboolean python) {
  if (zeros <= 1)
    say("[%s%s], ", list, zeros ? ", 0" : "");
  else if (python)
    say("[%s] + [0] * %u, ", list, zeros);
  else
    say("[%s, zeros(1, %u)], ", list, zeros);
}

static void say_input(const GstSysidentModel *model, const Log *log, guint input) {
  const sysident_layout *layout = &model->layout;
  const double *taps = model->model.coefficients + (gsize)input * layout->taps;
  guint count = layout->taps, delay = layout->delay;
  for (; count > 1 && taps[0] == 0; count--, delay++)
    taps++;
  while (count > 1 && taps[count - 1] == 0)
    count--;
  g_autoptr(GString) above = g_string_new(NULL);
  g_autoptr(GString) below = g_string_new("1");
  g_autoptr(GString) period = g_string_new(NULL);
  append_list(above, taps, count, 1);
  append_list(below, model->model.coefficients + (gsize)layout->inputs.count * layout->taps,
              layout->feedback, -1);
  append_list(period, &log->period, 1, 1);
  /* Both take falling powers of z. */
  const guint last_lag = delay + count - 1, degree = MAX(last_lag, layout->feedback);
  g_autofree char *name = log_channel_name(log, input);
  g_autofree char *output = log_channel_name(log, log->inputs);
  say("\nTransfer function from %s to %s, for python-control, and for MATLAB or Octave\n", name,
      output);
  say("  control.tf(");
  say_padded(above->str, degree - last_lag, TRUE);
  say_padded(below->str, degree - layout->feedback, TRUE);
  say("%s)\n  tf(", period->str);
  say_padded(above->str, degree - last_lag, FALSE);
  say_padded(below->str, degree - layout->feedback, FALSE);
  say("%s)\n", period->str);
}

void transfer_say(const GstSysidentModel *model, const Log *log) {
  for (guint input = 0; has_transfer(model) && log->outputs == 1 && input < log->inputs; input++)
    say_input(model, log, input);
}

/* Until the slowest pole has settled, but no longer than the log. */
static gsize step_rows(const GstSysidentModel *model, const Log *log) {
  const double *times = model->model.time_constants;
  const double slowest = times && times[0] > 0 ? times[0] / log->period : INFINITY;
  return sysident_layout_history(&model->layout) + FEWEST_STEP_ROWS +
         (gsize)fmin(SETTLING_TIME_CONSTANTS * slowest, (double)log->rows.rows);
}

static void draw_step(const GstSysidentModel *model, const Log *log, guint target, guint input,
                      const char *pair, Figure *figure) {
  const sysident_layout *layout = &model->layout;
  const gsize history = sysident_layout_history(layout), rows = step_rows(model, log);
  const gsize width = layout->channels, n = model->model.regressors;
  g_autofree double *frames = g_new0(double, (history + rows) * width);
  g_autofree double *times = g_new(double, rows);
  g_autofree double *h = g_memdup2(model->model.coefficients, log->outputs * n * sizeof *h);
  for (guint i = 0; layout->intercept && i < log->outputs; i++)
    h[(i + 1) * n - 1] = 0;
  double *first = frames + history * width;
  for (gsize row = 0; row < rows; row++) {
    first[row * width + layout->inputs.index[input]] = 1;
    times[row] = (double)row * log->period;
  }
  sysident_simulate(layout, h, first, rows);
  g_autoptr(Figure) own = figure_new(log->has_clock ? "time (s)" : "rows");
  g_autofree char *title = g_strdup_printf("Step response %s", pair);
  figure_add_panel(own, title);
  figure_add_curve(own, (Curve){times, first + layout->outputs.index[target], rows, width,
                                .colour = canvas_palette(0)});
  figure_append(figure, own);
}

static void draw_bode(const sysident_model *model, const Log *log, guint target, guint input,
                      const char *pair, Figure *figure) {
  double frequencies[FREQUENCIES], decades[FREQUENCIES];
  sysident_response responses[FREQUENCIES];
  const double span = (double)MAX(log->rows.rows, FEWEST_STEP_ROWS);
  for (guint k = 0; k < FREQUENCIES; k++) {
    frequencies[k] = NYQUIST * pow(span, (double)k / (FREQUENCIES - 1) - 1);
    decades[k] = log10(frequencies[k] / log->period);
  }
  sysident_error error;
  check_status(sysident_frequency_response(model, target, input, frequencies, FREQUENCIES,
                                           responses, &error),
               &error);
  const gboolean banded = model->targets == 1 && model->covariance;
  const double *values[] = {&responses->decibels, &responses->degrees};
  const double *errors[] = {&responses->decibels_error, &responses->degrees_error};
  g_autoptr(Figure) own =
      figure_new_logarithmic(log->has_clock ? "frequency (Hz)" : "cycles a row");
  for (guint i = 0; i < G_N_ELEMENTS(values); i++) {
    g_autofree char *title = g_strdup_printf("%s %s%s", i ? "Phase (degrees)" : "Magnitude (dB)",
                                             pair, banded ? ", with its 95% band" : "");
    figure_add_panel(own, title);
    figure_add_curve(own,
                     (Curve){decades, values[i], FREQUENCIES, sizeof *responses / sizeof(double),
                             banded ? errors[i] : NULL, .colour = canvas_palette(0)});
  }
  figure_append(figure, own);
}

void transfer_draw(const GstSysidentModel *model, const GstSysidentModel *narrow,
                   const Structure *structure, const Log *log, Figure *figure) {
  for (guint i = 0; has_transfer(model) && i < MIN(log->outputs * log->inputs, MOST_PAIRS); i++) {
    const guint target = i / log->inputs, input = i % log->inputs;
    g_autofree char *from = log_channel_name(log, input);
    g_autofree char *to = log_channel_name(log, log->inputs + target);
    g_autofree char *pair = g_strdup_printf("from %s to %s", from, to);
    draw_step(model, log, target, input, pair, figure);
    sysident_layout layout = narrow->layout;
    sysident_model delayed = narrow->model;
    layout.delay = identify_delay_of(structure, &model->layout, input);
    delayed.layout = &layout;
    draw_bode(&delayed, log, target, input, pair, figure);
  }
}
