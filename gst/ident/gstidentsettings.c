/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstidentsettings.h"

#include "gstsysidentvalues.h"

#define REFUSE(error, ...)                                                                         \
  (g_set_error(error, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS, __VA_ARGS__), FALSE)

static bool get_bool(const GstStructure *given, const gchar *name, bool fallback) {
  gboolean value = fallback;
  gst_structure_get_boolean(given, name, &value);
  return value;
}

static guint get_enum(const GstStructure *given, const gchar *name, guint fallback) {
  const GValue *value = gst_structure_get_value(given, name);
  return value ? (guint)g_value_get_enum(value) : fallback;
}

static gboolean refuse_list(const GstStructure *given, const gchar *name, const gchar *cure,
                            GError **error) {
  g_autofree gchar *text = gst_value_serialize(gst_structure_get_value(given, name));
  return REFUSE(error, "%s is %.80s. Give %s.", name, text ? text : "unreadable", cure);
}

static guint list_length(const GstStructure *given, const gchar *name) {
  const GValue *list = gst_structure_get_value(given, name);
  return list ? gst_value_array_get_size(list) : 0;
}

/* Leaves `channels` as it is if the property is empty. */
static gboolean get_channels(GstIdentSettings *self, const GstStructure *given, const gchar *name,
                             sysident_channels *channels, GError **error) {
  if (list_length(given, name) == 0)
    return TRUE;
  guint *indices = NULL;
  const gboolean valid = gst_sysident_get_indices(given, name, &indices, &channels->count);
  channels->index = indices;
  self->arrays = g_slist_prepend(self->arrays, indices);
  return valid || refuse_list(given, name, "channel numbers from 0, as in \"<0,2>\"", error);
}

static gboolean get_layout(GstIdentSettings *self, const GstStructure *given, GError **error) {
  const sysident_field *field = NULL;
  for (guint i = 0; (field = sysident_layout_field(i)); i++) {
    gpointer at = sysident_field_at(field, &self->core.layout);
    if (field->type == SYSIDENT_FIELD_BOOL)
      *(bool *)at = get_bool(given, field->name, *(bool *)at);
    else if (field->type == SYSIDENT_FIELD_COUNT)
      gst_structure_get_uint(given, field->name, at);
    else if (!get_channels(self, given, field->name, at, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean get_coefficients(GstIdentSettings *self, const GstStructure *given,
                                 GError **error) {
  static const gchar name[] = "initial-coefficients";
  guint count = list_length(given, name);
  if (count == 0)
    return TRUE;
  gdouble *coefficients = gst_sysident_get_array(given, name, 1, &count);
  self->arrays = g_slist_prepend(self->arrays, coefficients);
  self->core.initial_coefficients = coefficients;
  self->core.initial_coefficient_count = count;
  return coefficients ||
         refuse_list(given, name, "one flat list of numbers, as in \"<1,0.5>\"", error);
}

/* The user may say where the stored model's channels are in this stream, but not reshape it. */
static gboolean check_stored_layout(const GstIdentSettings *self, const sysident_layout *stored,
                                    GError **error) {
  const sysident_layout *layout = &self->core.layout;
  const sysident_field *field = NULL;
  for (guint i = 0; (field = sysident_layout_field(i)); i++)
    if (sysident_field_number(field, layout) != sysident_field_number(field, stored))
      return REFUSE(error,
                    "The model in model-location was fitted with %s%s at %.0f, but here it is "
                    "%.0f. Leave that property unset: the layout comes from the file.",
                    field->type == SYSIDENT_FIELD_CHANNELS ? "the length of " : "", field->name,
                    sysident_field_number(field, stored), sysident_field_number(field, layout));

  const gboolean placed = layout->inputs.index != stored->inputs.index ||
                          layout->outputs.index != stored->outputs.index;
  if (layout->channels != stored->channels && !placed)
    return REFUSE(
        error,
        "The model in model-location was fitted on %u channels, but the stream has %u. "
        "Give it the same channels, or say where they are with input-channels and "
        "output-channels. On its inputs alone it runs with adapt=false output=simulation.",
        stored->channels, layout->channels);
  return TRUE;
}

static gboolean check_stored(const GstIdentSettings *self, const GstSysidentModel *stored,
                             GError **error) {
  if (stored->switching && !self->core.switching.enabled)
    return REFUSE(error, "The model in model-location is a switching one. Run it with jmlsident.");
  return check_stored_layout(self, &stored->layout, error);
}

/* Without feedback a prediction is the same as a simulation. */
static gboolean runs_on_inputs_alone(const sysident_settings *core, const GstStructure *given,
                                     const sysident_layout *stored) {
  const gboolean simulates =
      core->output == SYSIDENT_OUTPUT_SIMULATION ||
      (core->output == SYSIDENT_OUTPUT_PREDICTION && !core->switching.enabled &&
       !stored->feedback && !stored->states.count);
  return simulates && !get_bool(given, "adapt", true) &&
         core->layout.channels == sysident_layout_parts(stored) * stored->inputs.count;
}

/* For a stream of the inputs alone. The outputs follow them, and the runner leaves them missing. */
static void add_absent_outputs(GstIdentSettings *self, const sysident_layout *stored) {
  sysident_layout *layout = &self->core.layout;
  const guint signals = stored->inputs.count + stored->outputs.count;
  layout->channels = sysident_layout_parts(stored) * signals;
  guint *indices = g_new(guint, signals);
  for (guint i = 0; i < signals; i++)
    indices[i] = i;
  self->arrays = g_slist_prepend(self->arrays, indices);
  if (layout->inputs.index == stored->inputs.index)
    layout->inputs.index = indices;
  layout->outputs.index = indices + stored->inputs.count;
  self->core.output = SYSIDENT_OUTPUT_SIMULATION;
}

gboolean gst_ident_settings_fill(GstIdentSettings *settings, const GstStructure *given,
                                 const GstSysidentModel *stored, gboolean switching, guint channels,
                                 GError **error) {
  sysident_settings *core = &settings->core;
  *core = sysident_default_settings();
  if (stored) {
    core->layout = stored->layout;
    core->initial_model = &stored->model;
  }
  core->layout.channels = channels;
  core->robust = get_bool(given, "robust", core->robust);
  core->prune = get_bool(given, "prune", core->prune);
  gst_structure_get_double(given, "initial-covariance", &core->initial_covariance);
  core->output = get_enum(given, "output", core->output);
  core->engine = get_enum(given, "engine", core->engine);
  core->noise_model = get_enum(given, "noise-model", core->noise_model);
  core->isa = get_enum(given, "instruction-set", core->isa);

  core->switching.enabled = switching;
  gst_structure_get_uint(given, "modes", &core->switching.modes);
  gst_structure_get_uint(given, "max-modes", &core->switching.max_modes);
  gst_structure_get_uint(given, "seed", &core->switching.seed);
  core->switching.selection = get_enum(given, "selection", core->switching.selection);

  if (!get_layout(settings, given, error) || !get_coefficients(settings, given, error))
    return FALSE;
  if (stored && runs_on_inputs_alone(core, given, &stored->layout))
    add_absent_outputs(settings, &stored->layout);
  return !stored || check_stored(settings, stored, error);
}

void gst_ident_settings_clear(GstIdentSettings *settings) {
  g_clear_slist(&settings->arrays, g_free);
}

guint gst_ident_settings_width(const GstIdentSettings *settings) {
  guint targets = 0;
  if (sysident_layout_check(&settings->core.layout, &targets, NULL) != SYSIDENT_OK)
    return 0;
  return settings->core.output == SYSIDENT_OUTPUT_MODE
             ? 1
             : sysident_layout_parts(&settings->core.layout) * targets;
}

sysident_tuning gst_ident_settings_tuning(const GstStructure *given, guint rate) {
  sysident_tuning tuning = sysident_default_settings().tuning;
  gst_structure_get_double(given, "lambda", &tuning.lambda);
  gst_structure_get_double(given, "eta", &tuning.eta);
  gst_structure_get_double(given, "epsilon", &tuning.epsilon);
  gst_structure_get_double(given, "beta", &tuning.beta);
  gst_structure_get_double(given, "penalty", &tuning.penalty);
  gst_structure_get_double(given, "gamma-bar", &tuning.gamma_bar);
  tuning.adapt = get_bool(given, "adapt", tuning.adapt);
  tuning.rate = rate;
  return tuning;
}
