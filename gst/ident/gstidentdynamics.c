/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstidentdynamics.h"

#include "gstsysidentvalues.h"

#include <math.h>

#define MOST_POLES_LISTED 10
/* The period of a negative pole, in frames, with room for rounding. */
#define ALTERNATING 2.001

static void append_number(GString *text, const gchar *format, gdouble number) {
  gchar digits[G_ASCII_DTOSTR_BUF_SIZE];
  g_string_append(text, g_ascii_formatd(digits, sizeof digits, format, number));
}

static gboolean holds(const GstStructure *report, const gchar *name) {
  gboolean value = FALSE;
  return gst_structure_get_boolean(report, name, &value) && value;
}

static gchar *name_of(const GstSysidentModel *model, guint channel) {
  return gst_sysident_channel_name((const gchar *const *)model->names, channel);
}

static void append_gain(GString *text, const GstStructure *report, const GstSysidentModel *named,
                        guint target, guint input) {
  const guint at = target * named->layout.inputs.count + input;
  g_autofree gchar *from = name_of(named, named->layout.inputs.index[input]);
  g_autofree gchar *to = name_of(named, named->layout.outputs.index[target]);
  g_string_append_printf(text, "  Gain from %s to %s: ", from, to);
  if (gst_sysident_get_flag(report, "gain-determined", at)) {
    append_number(text, "%.5g", named->model.gain[at]);
    g_string_append(text, " +- ");
    append_number(text, "%.2g", named->model.gain_errors[at]);
  } else {
    g_string_append(text, "undetermined");
  }
  g_string_append_c(text, '\n');
}

/* Returns how many poles that was: the two of a resonance are one line. */
static guint append_pole(GString *text, const sysident_model *model, guint pole) {
  const gdouble time = model->time_constants[pole], period = model->resonances[pole];
  const gboolean pair = period > ALTERNATING * model->sample_period;
  g_string_append(text, "  Time constant ");
  append_number(text, "%.4g", time);
  g_string_append(text, period > 0 && !pair ? " s, alternating in sign" : " s");
  if (pair) {
    g_string_append(text, ", of a resonance with a period of ");
    append_number(text, "%.4g", period);
    g_string_append(text, " s and a damping ratio of ");
    append_number(text, "%.2g", copysign(1 / hypot(1, 2 * G_PI * time / period), time));
  }
  g_string_append_c(text, '\n');
  return pair ? 2 : 1;
}

static const gchar *noise_of(const sysident_model *model, guint target) {
  if (!model->noise_coefficients)
    return "in the equation";
  for (guint lag = 0; lag < SYSIDENT_NOISE_LAGS; lag++)
    if (model->noise_coefficients[target * SYSIDENT_NOISE_LAGS + lag] != 0)
      return "coloured, on the output";
  return "white, on the output";
}

static void append_target(GString *text, const GstStructure *report, const GstSysidentModel *named,
                          guint target) {
  g_autofree gchar *name = name_of(named, named->layout.outputs.index[target]);
  g_string_append_printf(text, "  %s: ", name);
  if (named->model.simulation_fit) {
    g_string_append(text, "a free run fits ");
    append_number(text, "%.1f", named->model.simulation_fit[target]);
    g_string_append(text, "%; ");
  }
  g_string_append_printf(
      text, "the noise is %s; the residual is %s\n", noise_of(&named->model, target),
      gst_sysident_get_flag(report, "residual-white", target) ? "white" : "not white");
}

void gst_ident_dynamics_append(GString *text, const GstStructure *report,
                               const GstSysidentModel *model) {
  const sysident_model *fitted = &model->model;
  if (!fitted->gain || !fitted->gain_errors || !fitted->time_constants || !fitted->resonances)
    return;
  g_string_append_printf(text, "\nThe plant %s%s%s, with a frame every ",
                         holds(report, "integrating") ? "integrates or drifts"
                         : holds(report, "stable")    ? "is stable"
                                                      : "is unstable",
                         holds(report, "closed-loop") ? ", is in closed loop" : "",
                         holds(report, "at-rest") ? ", began at rest" : "");
  append_number(text, "%g", fitted->sample_period);
  g_string_append(text, " s\n");
  for (guint target = 0; target < fitted->targets; target++)
    for (guint input = 0; input < model->layout.inputs.count; input++)
      append_gain(text, report, model, target, input);
  const guint poles = fitted->targets * model->layout.feedback;
  guint pole = 0;
  while (pole < MIN(poles, MOST_POLES_LISTED))
    pole += append_pole(text, fitted, pole);
  if (pole < poles)
    g_string_append_printf(text, "  and %u faster\n", poles - pole);
  for (guint target = 0; target < fitted->targets; target++)
    append_target(text, report, model, target);
}
