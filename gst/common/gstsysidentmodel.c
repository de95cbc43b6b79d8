/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstsysidentmodel.h"

#include "gstsysidentvalues.h"

#include <math.h>
#include <string.h>

/* Arrays are packed above these, where nesting would take tens of milliseconds. Up to them a report
 * stays as programs know it: every model of up to 32 equations of 4096 regressors, for instance. */
#define MOST_NESTED_REGRESSORS 4096
#define MOST_NESTED_NUMBERS ((gsize)32 * MOST_NESTED_REGRESSORS)

/* Writing */

static gboolean has_field(gboolean switching, const sysident_field *field) {
  return !(field->flags & (switching ? SYSIDENT_FIELD_SINGLE : SYSIDENT_FIELD_SWITCHING));
}

static void set_reals(GstStructure *report, const gchar *name, const gdouble *values,
                      sysident_shape shape) {
  gboolean packed = shape.count > MOST_NESTED_NUMBERS;
  for (guint axis = 0; axis < shape.rank; axis++)
    packed |= shape.lengths[axis] > MOST_NESTED_REGRESSORS;
  if (shape.rank == 0)
    gst_structure_set(report, name, G_TYPE_DOUBLE, *values, NULL);
  else if (packed)
    gst_sysident_set_packed(report, name, values, shape.rank, shape.lengths);
  else
    gst_sysident_set_array(report, name, values, shape.rank, shape.lengths);
}

/* As a flat list. */
static void set_bools(GstStructure *report, const gchar *name, const bool *flags, gsize count) {
  GValue array = G_VALUE_INIT;
  gst_value_array_init(&array, count);
  for (gsize i = 0; i < count; i++) {
    GValue item = G_VALUE_INIT;
    g_value_set_boolean(g_value_init(&item, G_TYPE_BOOLEAN), flags[i]);
    gst_value_array_append_and_take_value(&array, &item);
  }
  gst_structure_take_value(report, name, &array);
}

static void set_bytes(GstStructure *report, const gchar *name, const sysident_bytes *from) {
  g_autoptr(GBytes) bytes = g_bytes_new(from->data, from->size);
  if (from->data)
    gst_structure_set(report, name, G_TYPE_BYTES, bytes, NULL);
}

static void set_field(GstStructure *report, const sysident_field *field, gconstpointer object,
                      sysident_shape shape) {
  gconstpointer at = sysident_field_at(field, object);
  const gdouble number = sysident_field_number(field, object);
  switch (field->type) {
  case SYSIDENT_FIELD_COUNT:
  case SYSIDENT_FIELD_INDEX:
    gst_structure_set(report, field->name, G_TYPE_INT, (gint)number, NULL);
    break;
  case SYSIDENT_FIELD_TOTAL:
    gst_structure_set(report, field->name, G_TYPE_UINT64, *(const guint64 *)at, NULL);
    break;
  case SYSIDENT_FIELD_BOOL:
    gst_structure_set(report, field->name, G_TYPE_BOOLEAN, number != 0, NULL);
    break;
  case SYSIDENT_FIELD_REAL:
    gst_structure_set(report, field->name, G_TYPE_DOUBLE, number, NULL);
    break;
  case SYSIDENT_FIELD_CHANNELS:
    gst_sysident_set_indices(report, field->name, ((const sysident_channels *)at)->index,
                             (guint)number);
    break;
  case SYSIDENT_FIELD_BOOLS:
    if (*(const bool *const *)at && shape.rank == 0)
      gst_structure_set(report, field->name, G_TYPE_BOOLEAN, **(const bool *const *)at, NULL);
    else if (*(const bool *const *)at)
      set_bools(report, field->name, *(const bool *const *)at, shape.count);
    break;
  case SYSIDENT_FIELD_REALS:
    if (*(const gdouble *const *)at)
      set_reals(report, field->name, *(const gdouble *const *)at, shape);
    break;
  case SYSIDENT_FIELD_BYTES:
    set_bytes(report, field->name, at);
  }
}

void gst_sysident_report_set_layout(GstStructure *report, const sysident_layout *layout,
                                    const gchar *const *names) {
  gst_structure_set(report, "channels", G_TYPE_INT, layout->channels, NULL);
  if (names)
    gst_sysident_set_strings(report, "channel-names", names);
  const sysident_field *field = NULL;
  for (guint i = 0; (field = sysident_layout_field(i)); i++)
    set_field(report, field, layout, (sysident_shape){0});
}

void gst_sysident_report_set_model(GstStructure *report, const sysident_model *model,
                                   gboolean switching) {
  const sysident_field *field = NULL;
  for (guint i = 0; (field = sysident_model_field(i)); i++)
    if (has_field(switching, field))
      set_field(report, field, model, sysident_field_shape(field, model, switching));
}

/* Reading */

static gboolean bad_field(GError **error, const gchar *name, const gchar *expected) {
  g_set_error(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT, "its \"%s\" field is not %s", name,
              expected);
  return FALSE;
}

static gboolean get_channels(const GstStructure *report, const gchar *name,
                             sysident_channels *channels) {
  guint *index = NULL;
  const gboolean found = gst_sysident_get_indices(report, name, &index, &channels->count);
  channels->index = index;
  return found;
}

static gboolean get_bool(const GstStructure *report, const gchar *name, bool *flag) {
  gboolean value = FALSE;
  const gboolean found = gst_structure_get_boolean(report, name, &value);
  *flag = value;
  return found;
}

/* NULL unless they are finite and of this shape. */
static gdouble *get_reals(const GstStructure *report, const gchar *name, sysident_shape shape) {
  guint lengths[SYSIDENT_MAX_RANK];
  g_autofree gdouble *values =
      shape.rank
          ? gst_sysident_get_array(report, name, shape.rank, lengths)
          : g_memdup2(&(gdouble){gst_sysident_get_number(report, name, NAN)}, sizeof(gdouble));
  if (!values || memcmp(lengths, shape.lengths, shape.rank * sizeof *lengths) != 0)
    return NULL;
  for (gsize i = 0; i < shape.count; i++)
    if (!isfinite(values[i]))
      return NULL;
  return g_steal_pointer(&values);
}

/* A file has them in base64. */
static void get_bytes(const GstStructure *report, const gchar *name, sysident_bytes *to) {
  const gchar *text = gst_structure_get_string(report, name);
  GBytes *bytes = NULL;
  if (text)
    to->data = g_base64_decode(text, &to->size);
  else if (gst_structure_get(report, name, G_TYPE_BYTES, &bytes, NULL) && bytes)
    to->data = g_bytes_unref_to_data(bytes, &to->size);
}

/* NULL, or what the field should have been. */
static const gchar *get_field(const GstStructure *report, const sysident_field *field,
                              gpointer object, sysident_shape shape) {
  gpointer at = sysident_field_at(field, object);
  const gdouble number = gst_sysident_get_number(report, field->name, 0);
  switch (field->type) {
  case SYSIDENT_FIELD_COUNT:
    return gst_sysident_get_index(report, field->name, at) ? NULL : "a whole number";
  case SYSIDENT_FIELD_INDEX:
    *(gint *)at = number >= 0 && number <= G_MAXINT ? (gint)number : -1;
    return NULL;
  case SYSIDENT_FIELD_TOTAL:
    *(guint64 *)at = number >= 0 && number <= (gdouble)G_MAXINT64 ? (guint64)number : 0;
    return NULL;
  case SYSIDENT_FIELD_BOOL:
    return get_bool(report, field->name, at) ? NULL : "true or false";
  case SYSIDENT_FIELD_REAL:
    *(gdouble *)at = number;
    return NULL;
  case SYSIDENT_FIELD_CHANNELS:
    return get_channels(report, field->name, at) ? NULL : "a list of channels";
  case SYSIDENT_FIELD_REALS:
    *(gdouble **)at = get_reals(report, field->name, shape);
    return *(gdouble **)at ? NULL : "an array of finite numbers in the shape that the layout gives";
  case SYSIDENT_FIELD_BYTES:
    get_bytes(report, field->name, at);
    return NULL;
  default:
    return NULL;
  }
}

/* A model can do without a field that is neither required nor an array of its start. */
static gboolean read_field(const GstStructure *report, const sysident_field *field, gpointer object,
                           sysident_shape shape, GError **error) {
  if (!(field->flags & SYSIDENT_FIELD_REQUIRED) && !gst_structure_has_field(report, field->name))
    return TRUE;
  const gchar *expected = get_field(report, field, object, shape);
  return !expected || !(field->flags & (SYSIDENT_FIELD_REQUIRED | SYSIDENT_FIELD_START)) ||
         bad_field(error, field->name, expected);
}

static gboolean get_layout(const GstStructure *report, sysident_layout *layout, GError **error) {
  if (!gst_sysident_get_index(report, "channels", &layout->channels))
    return bad_field(error, "channels", "a whole number");
  const sysident_field *field = NULL;
  for (guint i = 0; (field = sysident_layout_field(i)); i++)
    if (!read_field(report, field, layout, (sysident_shape){0}, error))
      return FALSE;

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

/* The length of the first axis; 0 if there is no such array. */
static guint outer_length(const GstStructure *report, const gchar *name) {
  guint rank = 0;
  guint shape[SYSIDENT_MAX_RANK];
  const GValue *value = gst_structure_get_value(report, name);
  if (value && GST_VALUE_HOLDS_ARRAY(value))
    return gst_value_array_get_size(value);
  return gst_sysident_peek_packed(report, name, SYSIDENT_MAX_RANK, &rank, shape) ? shape[0] : 0;
}

static gboolean read_model(GstSysidentModel *self, const GstStructure *report, GError **error) {
  const guint rows = outer_length(report, "coefficients");
  if (rows == 0) {
    g_set_error(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT, "it holds no coefficients");
    return FALSE;
  }
  if (!get_layout(report, &self->layout, error))
    return FALSE;
  self->names = gst_sysident_get_strings(report, "channel-names", self->layout.channels);
  gst_sysident_get_index(report, "rate", &self->rate);
  self->period = gst_sysident_get_number(report, "sample-period", 0);
  self->timed = self->rate > 1 || gst_structure_has_field(report, "time-column");
  self->switching = gst_structure_has_field(report, "transition");

  sysident_model *model = &self->model;
  model->layout = &self->layout;
  model->modes = self->switching ? rows : 1;
  model->targets = sysident_layout_targets(&self->layout);
  model->regressors = sysident_layout_regressors(&self->layout);
  const sysident_field *field = NULL;
  for (guint i = 0; (field = sysident_model_field(i)); i++)
    if (has_field(self->switching, field) &&
        !read_field(report, field, model, sysident_field_shape(field, model, self->switching),
                    error))
      return FALSE;
  if (self->layout.is_complex != (model->coefficients_imag != NULL))
    return bad_field(error, "coefficients-imag", "there exactly if \"complex\" is true");
  if (model->mode >= (gint)model->modes)
    model->mode = -1;
  return TRUE;
}

GstSysidentModel *gst_sysident_model_from_report(const GstStructure *report, GError **error) {
  GstSysidentModel *self = g_new0(GstSysidentModel, 1);
  if (read_model(self, report, error))
    return self;
  gst_sysident_model_free(self);
  return NULL;
}

static void free_field(const sysident_field *field, gpointer object) {
  gpointer at = sysident_field_at(field, object);
  if (field->type == SYSIDENT_FIELD_CHANNELS)
    g_free((gpointer)((sysident_channels *)at)->index);
  else if (field->type == SYSIDENT_FIELD_REALS)
    g_free(*(gdouble **)at);
  else if (field->type == SYSIDENT_FIELD_BYTES)
    g_free((gpointer)((sysident_bytes *)at)->data);
}

void gst_sysident_model_free(GstSysidentModel *model) {
  const sysident_field *field = NULL;
  for (guint i = 0; (field = sysident_layout_field(i)); i++)
    free_field(field, &model->layout);
  for (guint i = 0; (field = sysident_model_field(i)); i++)
    free_field(field, &model->model);
  g_strfreev(model->names);
  g_free(model);
}

gchar *gst_sysident_channel_name(const gchar *const *names, guint channel) {
  return names && *names[channel] ? g_strdup(names[channel]) : g_strdup_printf("ch%u", channel);
}

gchar *gst_sysident_signal_name(const sysident_layout *layout, const gchar *const *names,
                                guint signal) {
  if (!layout->is_complex)
    return gst_sysident_channel_name(names, signal);
  const gchar *const *pair = names ? names + 2 * (gsize)signal : NULL;
  return pair && *pair[0] && *pair[1] ? g_strdup_printf("(%s, %s)", pair[0], pair[1])
                                      : g_strdup_printf("iq%u", signal);
}

static gchar *term_name(const GstSysidentModel *model, sysident_term term) {
  if (term.kind == SYSIDENT_TERM_CONSTANT)
    return g_strdup("constant");
  g_autofree gchar *channel =
      gst_sysident_signal_name(&model->layout, (const gchar *const *)model->names, term.channel);
  return term.lag ? g_strdup_printf("%s[t-%u]", channel, term.lag)
                  : g_strdup_printf("%s[t]", channel);
}

gchar *gst_sysident_model_regressor_name(const GstSysidentModel *model, guint index) {
  return term_name(model, sysident_layout_regressor(&model->layout, index));
}

gchar *gst_sysident_model_target_name(const GstSysidentModel *model, guint index) {
  return term_name(model, sysident_layout_target(&model->layout, index));
}
