/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "curves.h"

#include "gstsysidentvalues.h"

void curves_clear(Curves *curves) {
  for (guint i = 0; i < curves->count; i++)
    g_free(curves->curve[i].label);
  g_free(curves->storage);
}

static char *model_curve_label(const GstSysidentModel *model, guint mode, guint target, int input) {
  const char *const *names = (const char *const *)model->names;
  GString *label = g_string_new(NULL);
  if (model->switching)
    g_string_printf(label, "mode %u ", mode);
  if (model->switching && model->model.targets == 1 && model->layout.inputs.count <= 1)
    return g_strchomp(g_string_free(label, FALSE));
  if (input >= 0) {
    g_autofree char *from =
        gst_sysident_signal_name(&model->layout, names, model->layout.inputs.index[input]);
    g_string_append_printf(label, "%s → ", from);
  }
  g_autofree char *to = gst_sysident_signal_name(
      &model->layout, names, sysident_layout_target(&model->layout, target).channel);
  return g_string_free(g_string_append(label, to), FALSE);
}

Curves model_curves(const Scene *scene, gboolean by_input) {
  const sysident_layout *layout = &scene->model->layout;
  const sysident_model *model = &scene->model->model;
  Curves curves = {.length = by_input ? layout->taps : model->regressors,
                   .first_lag = by_input ? layout->delay : 0,
                   .feedback_length = by_input ? layout->feedback : 0};
  guint parts = by_input ? layout->inputs.count : 1;
  for (guint row = 0; row < model->modes * model->targets; row++) {
    guint mode = row / model->targets;
    gsize start = (gsize)row * model->regressors;
    for (guint part = 0; part < parts && scene_mode_is_live(scene, mode); part++) {
      if (curves.offered++ >= MAX_CURVES)
        continue;
      gsize first = start + (gsize)part * curves.length;
      curves.curve[curves.count] = (Curve){
          model_curve_label(scene->model, mode, row % model->targets, by_input ? (int)part : -1),
          canvas_palette(model->targets * parts == 1 ? mode : curves.count),
          scene_coefficients(scene) + first,
          model->std_errors ? model->std_errors + first : NULL,
          first,
          start + (gsize)parts * curves.length,
      };
      curves.count++;
    }
  }
  return curves;
}

static Curves echo_curves(const Scene *scene) {
  guint shape[3];
  Curves curves = {.storage = gst_sysident_get_array(scene->report, "impulse-response", 3, shape)};
  if (!curves.storage)
    return curves;
  curves.length = shape[2];
  curves.offered = shape[0] * shape[1];
  curves.count = MIN(curves.offered, MAX_CURVES);
  for (guint i = 0; i < curves.count; i++)
    curves.curve[i] = (Curve){
        .label = g_strdup_printf("reference %u → microphone %u", i % shape[1], i / shape[1]),
        .colour = canvas_palette(i),
        .values = curves.storage + (gsize)i * curves.length,
    };
  return curves;
}

Curves response_curves(const Scene *scene) {
  return scene->model ? model_curves(scene, TRUE) : echo_curves(scene);
}

guint curve_peak(const Curve *curve, guint length) {
  guint peak = 0;
  for (guint lag = 0; lag < length; lag++)
    peak = fabs(curve->values[lag]) > fabs(curve->values[peak]) ? lag : peak;
  return peak;
}

void break_at_wraps(double *degrees, gsize count) {
  for (gsize k = 1; k < count; k++)
    if (fabs(degrees[k] - degrees[k - 1]) > HALF_TURN)
      degrees[k - 1] = NAN;
}

Plot begin_curves(cairo_t *cr, Box box, const char *title, const Curves *curves, Axis x, Axis y) {
  g_autofree char *heading =
      curves->offered > curves->count
          ? g_strdup_printf("%s (%u of %u)", title, curves->count, curves->offered)
          : g_strdup(title);
  Plot plot = plot_begin(cr, box, heading, x, y);
  for (guint i = 0; i < curves->count; i++)
    plot_legend(&plot, curves->curve[i].colour, curves->curve[i].label);
  return plot;
}

double *evenly_spaced(guint count, double first, double step) {
  double *values = g_new(double, MAX(count, 1));
  for (guint i = 0; i < count; i++)
    values[i] = first + i * step;
  return values;
}
