/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "joint.h"

#include "gstsysidentvalues.h"
#include "result.h"

#include <math.h>
#include <string.h>

typedef struct {
  GstStructure *report;
  GstStructure *const *parts;
  GstSysidentModel **models;
  guint count;
  sysident_layout layout;
} Joint;

static void find_layout(Joint *joint) {
  sysident_layout *layout = &joint->layout;
  guint end = 0;
  for (guint i = 0; i < joint->count; i++) {
    const sysident_layout *own = &joint->models[i]->layout;
    layout->delay = MIN(layout->delay, own->delay);
    layout->feedback = MAX(layout->feedback, own->feedback);
    end = MAX(end, own->delay + own->taps);
  }
  layout->taps = end - layout->delay;
}

/* The place of one output's own regressor among those of all. */
static gsize place_of(const Joint *joint, guint output, guint index) {
  const sysident_layout *layout = &joint->layout;
  const sysident_term term = sysident_layout_regressor(&joint->models[output]->layout, index);
  if (term.kind == SYSIDENT_TERM_INPUT)
    return (gsize)term.channel * layout->taps + term.lag - layout->delay;
  if (term.kind == SYSIDENT_TERM_CONSTANT)
    return sysident_layout_regressors(layout) - 1;
  return (gsize)layout->inputs.count * layout->taps + (gsize)output * layout->feedback + term.lag -
         1;
}

static void join_terms(const Joint *joint, const char *name) {
  const guint shape[] = {joint->count, sysident_layout_regressors(&joint->layout)};
  g_autofree double *all = g_new0(double, (gsize)shape[0] * shape[1]);
  for (guint i = 0; i < joint->count; i++) {
    guint own[2];
    g_autofree double *values = gst_sysident_get_array(joint->parts[i], name, 2, own);
    for (guint k = 0; values && k < own[1]; k++)
      all[(gsize)i * shape[1] + place_of(joint, i, k)] = values[k];
  }
  gst_sysident_set_array(joint->report, name, all, 2, shape);
}

/* A field [target][length]. Shorter rows, and those that are absent, are filled with 0. */
static void join_rows(const Joint *joint, const char *name, guint length) {
  g_autofree double *all = g_new0(double, (gsize)joint->count *length + 1);
  for (guint i = 0; i < joint->count; i++) {
    guint own[2];
    g_autofree double *values = gst_sysident_get_array(joint->parts[i], name, 2, own);
    if (!values)
      continue;
    memcpy(all + (gsize)i * length, values, MIN(own[1], length) * sizeof *all);
    gst_sysident_set_array(joint->report, name, all, 2, (guint[]){joint->count, length});
  }
}

/* Beside noise models, an equation-error fit has the one that it implies: its own feedback. */
static void imply_noise_models(const Joint *joint) {
  guint shape[2];
  g_autofree double *all = gst_sysident_get_array(joint->report, "noise-coefficients", 2, shape);
  if (!all)
    return;
  for (guint i = 0; i < joint->count; i++) {
    const GstSysidentModel *own = joint->models[i];
    if (!own->model.noise_coefficients && own->layout.feedback <= SYSIDENT_NOISE_LAGS)
      memcpy(all + (gsize)i * SYSIDENT_NOISE_LAGS,
             own->model.coefficients + (gsize)own->layout.inputs.count * own->layout.taps,
             own->layout.feedback * sizeof *all);
  }
  gst_sysident_set_array(joint->report, "noise-coefficients", all, 2, shape);
}

/* A field whose first axis is the target. It is left out unless every part has it. */
static void join_lists(const Joint *joint, const char *name) {
  g_auto(GValue) all = G_VALUE_INIT;
  g_value_init(&all, GST_TYPE_ARRAY);
  gst_structure_remove_field(joint->report, name);
  for (guint i = 0; i < joint->count; i++) {
    const GValue *own = gst_structure_get_value(joint->parts[i], name);
    if (!own)
      return;
    gst_value_array_append_value(&all, gst_value_array_get_value(own, 0));
  }
  gst_structure_set_value(joint->report, name, &all);
}

/* It is `decisive` if it is so in any part. */
static void join_flags(const Joint *joint, const char *name, gboolean decisive) {
  gboolean result = !decisive, own = FALSE;
  for (guint i = 0; i < joint->count; i++) {
    if (!gst_structure_get_boolean(joint->parts[i], name, &own))
      continue;
    result = own == decisive ? decisive : result;
    gst_structure_set(joint->report, name, G_TYPE_BOOLEAN, result, NULL);
  }
}

static void join_counts(const Joint *joint, const char *name) {
  double most = 0;
  for (guint i = 0; i < joint->count; i++)
    most = fmax(most, gst_sysident_get_number(joint->parts[i], name, 0));
  gst_structure_set(joint->report, name, G_TYPE_UINT64, (guint64)most, NULL);
}

/* An input's dead time is its shortest to an output on which it plainly acts, if there is one. */
static void join_dead_times(const Joint *joint) {
  const double plainly = 3; /* standard errors */
  const guint inputs = joint->layout.inputs.count;
  g_autofree double *all = g_new(double, (gsize)(joint->count + 1) * inputs);
  double *shortest = all + (gsize)joint->count * inputs;
  for (guint input = 0; input < inputs; input++) {
    double least[2] = {INFINITY, INFINITY};
    for (guint i = 0; i < joint->count; i++) {
      const sysident_model *model = &joint->models[i]->model;
      guint length = 0;
      g_autofree double *own = gst_sysident_get_array(joint->parts[i], "dead-time", 1, &length);
      const gboolean acts =
          !model->gain || fabs(model->gain[input]) > plainly * model->gain_errors[input];
      least[acts] = fmin(least[acts], all[(gsize)i * inputs + input] = own[input]);
    }
    shortest[input] = least[isfinite(least[TRUE]) != 0];
  }
  gst_sysident_set_array(joint->report, "dead-time", shortest, 1, &inputs);
  gst_sysident_set_array(joint->report, "dead-times", all, 2, (guint[]){joint->count, inputs});
}

static void join_fields(const Joint *joint) {
  static const char *const lists[] = {"noise-rms",       "residual-white", "residual-rms",
                                      "output-rms",      "gain",           "gain-errors",
                                      "gain-determined", "simulation-fit", "prediction-rms",
                                      "validation-fit",  "validation-rms", "scored"};
  static const char *const counts[] = {"updates", "outliers", "skipped", "changes"};
  gst_structure_remove_fields(joint->report, "covariance", "state", "undetermined", NULL);
  gst_structure_set(joint->report, "order", G_TYPE_INT, (gint)joint->layout.feedback, NULL);
  join_terms(joint, "coefficients");
  join_terms(joint, "std-errors");
  join_rows(joint, "noise-coefficients", SYSIDENT_NOISE_LAGS);
  imply_noise_models(joint);
  join_rows(joint, "time-constants", joint->count * joint->layout.feedback);
  join_rows(joint, "resonances", joint->count * joint->layout.feedback);
  for (gsize i = 0; i < G_N_ELEMENTS(lists); i++)
    join_lists(joint, lists[i]);
  for (gsize i = 0; i < G_N_ELEMENTS(counts); i++)
    join_counts(joint, counts[i]);
  join_flags(joint, "stable", FALSE);
  join_flags(joint, "at-rest", FALSE);
  join_flags(joint, "integrating", TRUE);
  join_flags(joint, "closed-loop", TRUE);
  join_dead_times(joint);
}

GstStructure *joint_report(const Log *log, GstStructure *const *parts) {
  g_autofree GstSysidentModel **models = g_new(GstSysidentModel *, log->outputs);
  g_autofree guint *channels = g_new(guint, log->rows.channels);
  for (guint i = 0; i < log->rows.channels; i++)
    channels[i] = i;
  for (guint i = 0; i < log->outputs; i++)
    models[i] = result_model(parts[i]);
  Joint joint = {gst_structure_copy(parts[0]), parts, models, log->outputs, models[0]->layout};
  joint.layout.channels = log->rows.channels;
  joint.layout.outputs = (sysident_channels){channels + log->inputs, log->outputs};
  find_layout(&joint);
  gst_sysident_report_set_layout(joint.report, &joint.layout, (const char *const *)log->names);
  join_fields(&joint);
  for (guint i = 0; i < log->outputs; i++)
    gst_sysident_model_free(models[i]);
  return joint.report;
}
