/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstsysidentmodel.h"

#include "gstsysidentvalues.h"

#include <math.h>
#include <string.h>

#define MODEL_RANK 3 /* [mode][target][regressor] */

static void set_channels(GstStructure *report, const gchar *name, sysident_channels channels) {
  GValue array = G_VALUE_INIT;
  gst_value_array_init(&array, channels.count);
  for (guint i = 0; i < channels.count; i++)
    gst_sysident_value_append_int(&array, (gint)channels.index[i]);
  gst_structure_take_value(report, name, &array);
}

void gst_sysident_report_set_layout(GstStructure *report, const sysident_layout *layout,
                                    const gchar *const *names) {
  gst_structure_set(report, "channels", G_TYPE_INT, layout->channels, NULL);
  if (names)
    gst_sysident_set_strings(report, "channel-names", names);
  set_channels(report, "input-channels", layout->inputs);
  set_channels(report, "output-channels", layout->outputs);
  set_channels(report, "state-channels", layout->states);
  gst_structure_set(report, "taps", G_TYPE_INT, layout->taps, "delay", G_TYPE_INT, layout->delay,
                    "feedback", G_TYPE_INT, layout->feedback, "intercept", G_TYPE_BOOLEAN,
                    layout->intercept, NULL);
}

/* An array of a model: where it is, and its shape in a report. */
typedef struct {
  const gchar *name;
  const gdouble **values;
  guint rank; /* 0 if this kind of model has no such array */
  guint shape[MODEL_RANK];
} ModelArray;

enum {
  MODEL_ARRAYS = 5
};

static void list_arrays(sysident_model *model, gboolean switching, ModelArray *arrays) {
  const guint modes = model->modes;
  const ModelArray all[MODEL_ARRAYS] = {
      {"coefficients", &model->coefficients, 3, {modes, model->targets, model->regressors}},
      {"std-errors", &model->std_errors, 3, {modes, model->targets, model->regressors}},
      {"noise-rms", &model->noise, 2, {modes, model->targets}},
      {"occupancy", &model->occupancy, 1, {modes}},
      {"transition", &model->transition, switching ? 2 : 1, {modes, modes}},
  };
  for (guint i = 0; i < MODEL_ARRAYS; i++) {
    arrays[i] = all[i];
    if (!switching)
      memcpy(arrays[i].shape, all[i].shape + 1, --arrays[i].rank * sizeof(guint));
  }
}

void gst_sysident_report_set_model(GstStructure *report, const sysident_model *model,
                                   gboolean switching) {
  sysident_model copy = *model;
  ModelArray arrays[MODEL_ARRAYS];
  list_arrays(&copy, switching, arrays);
  for (const ModelArray *array = arrays; array < arrays + MODEL_ARRAYS; array++)
    if (array->rank > 0 && *array->values)
      gst_sysident_set_array(report, array->name, *array->values, array->rank, array->shape);
  if (switching)
    gst_structure_set(report, "mode", G_TYPE_INT, model->mode, NULL);
}

static gboolean bad_field(GError **error, const gchar *name, const gchar *expected) {
  g_set_error(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT, "its \"%s\" field is not %s", name,
              expected);
  return FALSE;
}

static gboolean get_count(const GstStructure *report, const gchar *name, guint *count,
                          GError **error) {
  return gst_sysident_get_index(report, name, count) || bad_field(error, name, "a whole number");
}

static gboolean get_channels(const GstStructure *report, const gchar *name,
                             sysident_channels *channels, GError **error) {
  guint *index = NULL;
  const gboolean found = gst_sysident_get_indices(report, name, &index, &channels->count);
  channels->index = index;
  return found || bad_field(error, name, "a list of channels");
}

static gboolean get_layout(const GstStructure *report, sysident_layout *layout, GError **error) {
  if (!get_count(report, "channels", &layout->channels, error) ||
      !get_channels(report, "input-channels", &layout->inputs, error) ||
      !get_channels(report, "output-channels", &layout->outputs, error) ||
      !get_channels(report, "state-channels", &layout->states, error) ||
      !get_count(report, "taps", &layout->taps, error) ||
      !get_count(report, "delay", &layout->delay, error) ||
      !get_count(report, "feedback", &layout->feedback, error))
    return FALSE;
  gboolean intercept = FALSE;
  if (!gst_structure_get_boolean(report, "intercept", &intercept))
    return bad_field(error, "intercept", "true or false");
  layout->intercept = intercept;

  guint targets = 0;
  sysident_error refusal;
  if (layout->outputs.count + layout->states.count == 0)
    return bad_field(error, "output-channels", "filled in");
  if (sysident_layout_check(layout, &targets, &refusal) == SYSIDENT_OK)
    return TRUE;
  g_set_error(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT, "its layout is impossible (%s)",
              refusal.message);
  return FALSE;
}

static gboolean get_model_array(const GstStructure *report, const ModelArray *array,
                                GError **error) {
  static const gchar expected[] = "an array of finite numbers in the shape that the layout gives";
  guint shape[MODEL_RANK];
  const gdouble *values = gst_sysident_get_array(report, array->name, array->rank, shape);
  *array->values = values;
  if (!values || memcmp(shape, array->shape, array->rank * sizeof *shape) != 0)
    return bad_field(error, array->name, expected);
  gsize count = 1;
  for (guint axis = 0; axis < array->rank; axis++)
    count *= shape[axis];
  for (gsize i = 0; i < count; i++)
    if (!isfinite(values[i]))
      return bad_field(error, array->name, expected);
  return TRUE;
}

static gboolean read_model(GstSysidentModel *self, const GstStructure *report, GError **error) {
  const GValue *coefficients = gst_structure_get_value(report, "coefficients");
  if (!coefficients || !GST_VALUE_HOLDS_ARRAY(coefficients)) {
    g_set_error(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT, "it holds no coefficients");
    return FALSE;
  }
  if (!get_layout(report, &self->layout, error))
    return FALSE;
  self->names = gst_sysident_get_strings(report, "channel-names", self->layout.channels);
  gst_sysident_get_index(report, "rate", &self->rate);
  self->switching = gst_structure_has_field(report, "transition");

  sysident_model *model = &self->model;
  model->modes = self->switching ? gst_value_array_get_size(coefficients) : 1;
  model->targets = sysident_layout_targets(&self->layout);
  model->regressors = sysident_layout_regressors(&self->layout);
  const gdouble mode = gst_sysident_get_number(report, "mode", 0);
  model->mode = mode >= 0 && mode < model->modes ? (gint)mode : -1;

  ModelArray arrays[MODEL_ARRAYS];
  list_arrays(model, self->switching, arrays);
  for (const ModelArray *array = arrays; array < arrays + MODEL_ARRAYS; array++)
    if (array->rank > 0 && gst_structure_has_field(report, array->name) &&
        !get_model_array(report, array, error))
      return FALSE;
  return TRUE;
}

GstSysidentModel *gst_sysident_model_from_report(const GstStructure *report, GError **error) {
  GstSysidentModel *self = g_new0(GstSysidentModel, 1);
  if (read_model(self, report, error))
    return self;
  gst_sysident_model_free(self);
  return NULL;
}

void gst_sysident_model_free(GstSysidentModel *model) {
  ModelArray arrays[MODEL_ARRAYS];
  list_arrays(&model->model, model->switching, arrays);
  for (guint i = 0; i < MODEL_ARRAYS; i++)
    g_free((gpointer)*arrays[i].values);
  g_free((gpointer)model->layout.inputs.index);
  g_free((gpointer)model->layout.outputs.index);
  g_free((gpointer)model->layout.states.index);
  g_strfreev(model->names);
  g_free(model);
}

gchar *gst_sysident_channel_name(const gchar *const *names, guint channel) {
  return names && *names[channel] ? g_strdup(names[channel]) : g_strdup_printf("ch%u", channel);
}

static gchar *term_name(const GstSysidentModel *model, sysident_term term) {
  if (term.kind == SYSIDENT_TERM_CONSTANT)
    return g_strdup("constant");
  g_autofree gchar *channel =
      gst_sysident_channel_name((const gchar *const *)model->names, term.channel);
  return term.lag ? g_strdup_printf("%s[t-%u]", channel, term.lag)
                  : g_strdup_printf("%s[t]", channel);
}

gchar *gst_sysident_model_regressor_name(const GstSysidentModel *model, guint index) {
  return term_name(model, sysident_layout_regressor(&model->layout, index));
}

gchar *gst_sysident_model_target_name(const GstSysidentModel *model, guint index) {
  return term_name(model, sysident_layout_target(&model->layout, index));
}
