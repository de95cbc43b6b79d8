/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstidentbase.h"

#include "gstidentproperties.h"
#include "gstidentsettings.h"
#include "gstidentstored.h"
#include "gstsysidentnames.h"
#include "gstsysidentreport.h"

#define GST_CAT_DEFAULT GST_IDENT_DEBUG(self)

G_DEFINE_ABSTRACT_TYPE(GstIdentBase, gst_ident_base, GST_TYPE_BASE_TRANSFORM)

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE(
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(GST_SYSIDENT_CAPS));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(GST_SYSIDENT_CAPS));

void gst_ident_post_error(GstElement *element, const GError *error) {
  gst_element_message_full(element, GST_MESSAGE_ERROR, error->domain, error->code,
                           g_strdup(error->message), NULL, __FILE__, GST_FUNCTION, __LINE__);
}

/* A path need not be UTF-8, so a GstStructure cannot keep it. */
static gboolean is_path(const GParamSpec *spec) {
  return spec->value_type == G_TYPE_STRING;
}

static void set_property(GObject *object, guint id G_GNUC_UNUSED, const GValue *value,
                         GParamSpec *spec) {
  GstIdentBase *self = GST_IDENT_BASE(object);
  GST_OBJECT_LOCK(self);
  if (is_path(spec)) {
    const gchar *path = g_value_get_string(value);
    g_free(self->model_location);
    self->model_location = path && *path ? g_strdup(path) : NULL;
  } else {
    gst_structure_set_value(self->given, spec->name, value);
  }
  GST_OBJECT_UNLOCK(self);
  if (spec->flags & GST_PARAM_MUTABLE_PLAYING)
    g_atomic_int_or(&self->requests, GST_IDENT_RETUNE);
}

static void get_property(GObject *object, guint id G_GNUC_UNUSED, GValue *value, GParamSpec *spec) {
  GstIdentBase *self = GST_IDENT_BASE(object);
  GST_OBJECT_LOCK(self);
  const GValue *given = gst_structure_get_value(self->given, spec->name);
  if (is_path(spec))
    g_value_set_string(value, self->model_location);
  else if (given)
    g_value_copy(given, value);
  else
    g_param_value_set_default(spec, value);
  GST_OBJECT_UNLOCK(self);
}

/* Left to the streaming thread, so that a handler of its messages may emit the signal. */
static void request_reset(GstIdentBase *self) {
  g_atomic_int_or(&self->requests, GST_IDENT_RESET);
}

static void request_refit(GstIdentBase *self) {
  g_atomic_int_or(&self->requests, GST_IDENT_REFIT);
}

/* Takes both. */
static void replace_stored(GstIdentBase *self, gchar *location, GstSysidentModel *stored) {
  GST_OBJECT_LOCK(self);
  g_free(self->stored_location);
  g_clear_pointer(&self->stored, gst_sysident_model_free);
  self->stored_location = location;
  self->stored = stored;
  GST_OBJECT_UNLOCK(self);
}

/* Reads model-location, unless that has been done since the element last stopped. */
static gboolean load_stored(GstIdentBase *self, GError **error) {
  GST_OBJECT_LOCK(self);
  const gboolean current = g_strcmp0(self->model_location, self->stored_location) == 0;
  g_autofree gchar *location = g_strdup(self->model_location);
  GST_OBJECT_UNLOCK(self);
  if (current)
    return TRUE;
  GstSysidentModel *stored =
      location ? gst_ident_stored_load(GST_ELEMENT(self), location, error) : NULL;
  if (location && !stored)
    return FALSE;
  if (stored)
    GST_INFO_OBJECT(self,
                    "read %u modes of %u x %u coefficients, %s covariance and %" G_GSIZE_FORMAT
                    " bytes of state",
                    stored->model.modes, stored->model.targets, stored->model.regressors,
                    stored->model.covariance ? "a" : "no", stored->model.state.size);
  replace_stored(self, g_strdup(location), stored);
  return TRUE;
}

/* With the object lock held. */
static gboolean fill_settings(GstIdentBase *self, GstIdentSettings *settings, guint channels,
                              GError **error) {
  const GstIdentBaseClass *klass = (GstIdentBaseClass *)G_OBJECT_GET_CLASS(self);
  return gst_ident_settings_fill(settings, self->frozen ? self->frozen : self->given, self->stored,
                                 klass->switching, channels, error);
}

gboolean gst_ident_base_configure(GstIdentBase *self, GstIdentRunner *runner,
                                  const GstSysidentStream *stream, GError **error) {
  const gboolean first = !runner->core;
  if (first && !load_stored(self, error))
    return FALSE;

  GstIdentSettings settings = {0};
  GST_OBJECT_LOCK(self);
  if (first)
    self->frozen = gst_structure_copy(self->given);
  gboolean ready = fill_settings(self, &settings, stream->channels, error);
  settings.core.tuning = gst_ident_settings_tuning(self->frozen, stream->rate);
  GST_OBJECT_UNLOCK(self);

  settings.core.missing_as_nan = gst_sysident_peer_is_table(self->parent.sinkpad) ||
                                 gst_sysident_peer_is_table(self->parent.srcpad);
  ready = ready && gst_ident_runner_configure(runner, &settings.core, stream, error);
  gst_ident_settings_clear(&settings);
  g_atomic_int_or(&self->requests, GST_IDENT_RETUNE);
  if (ready && first && self->stored)
    gst_ident_stored_check_rate(GST_ELEMENT(self), self->stored, stream->rate);
  return ready;
}

/* 0 if it cannot be known yet. Settings that are wrong get their error when caps arrive, where it
 * can say why; refused here, they would only fail to link. */
static guint output_width(GstIdentBase *self, guint channels) {
  GstIdentSettings settings = {0};
  GST_OBJECT_LOCK(self);
  const gboolean known =
      self->frozen || g_strcmp0(self->model_location, self->stored_location) == 0;
  const guint width = known && fill_settings(self, &settings, channels, NULL)
                          ? gst_ident_settings_width(&settings)
                          : 0;
  GST_OBJECT_UNLOCK(self);
  gst_ident_settings_clear(&settings);
  return width;
}

static GstCaps *transform_caps(GstBaseTransform *transform, GstPadDirection direction,
                               GstCaps *caps, GstCaps *filter) {
  GstCaps *result = gst_caps_new_empty();
  for (guint i = 0; i < gst_caps_get_size(caps); i++) {
    GstStructure *fields = gst_structure_copy(gst_caps_get_structure(caps, i));
    gint channels = 0;
    const guint width =
        direction == GST_PAD_SINK && gst_structure_get_int(fields, "channels", &channels)
            ? output_width(GST_IDENT_BASE(transform), channels)
            : 0;
    gst_structure_remove_field(fields, "channel-mask");
    if (width)
      gst_structure_set(fields, "channels", G_TYPE_INT, width, NULL);
    else
      gst_structure_set(fields, "channels", GST_TYPE_INT_RANGE, 1, GST_SYSIDENT_MAX_CHANNELS, NULL);
    if (width > 2)
      gst_structure_set(fields, "channel-mask", GST_TYPE_BITMASK, (guint64)0, NULL);
    result = gst_caps_merge_structure(result, fields);
  }
  if (!filter)
    return result;
  GstCaps *filtered = gst_caps_intersect_full(filter, result, GST_CAPS_INTERSECT_FIRST);
  gst_caps_unref(result);
  return filtered;
}

static gboolean transform_meta(GstBaseTransform *transform, GstBuffer *out, GstMeta *meta,
                               GstBuffer *in) {
  return meta->info != gst_sysident_meta_get_info() &&
         GST_BASE_TRANSFORM_CLASS(gst_ident_base_parent_class)
             ->transform_meta(transform, out, meta, in);
}

static gboolean stop(GstBaseTransform *transform) {
  GstIdentBase *self = GST_IDENT_BASE(transform);
  replace_stored(self, NULL, NULL);
  GST_OBJECT_LOCK(self);
  g_clear_pointer(&self->frozen, gst_structure_free);
  GST_OBJECT_UNLOCK(self);
  return TRUE;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  GstIdentBase *self = GST_IDENT_BASE(element);
  /* The file is read before any element of the pipeline can stream, and so write to it. */
  g_autoptr(GError) error = NULL;
  if ((transition == GST_STATE_CHANGE_NULL_TO_READY ||
       transition == GST_STATE_CHANGE_READY_TO_PAUSED) &&
      !load_stored(self, &error)) {
    gst_ident_post_error(element, error);
    return GST_STATE_CHANGE_FAILURE;
  }
  if (transition == GST_STATE_CHANGE_READY_TO_NULL)
    replace_stored(self, NULL, NULL);
  return GST_ELEMENT_CLASS(gst_ident_base_parent_class)->change_state(element, transition);
}

static void finalize(GObject *object) {
  GstIdentBase *self = GST_IDENT_BASE(object);
  replace_stored(self, NULL, NULL);
  gst_structure_free(self->given);
  g_free(self->model_location);
  G_OBJECT_CLASS(gst_ident_base_parent_class)->finalize(object);
}

static void gst_ident_base_class_init(GstIdentBaseClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  gst_ident_install_shared_properties(object_class);
  g_signal_new_class_handler("reset", G_TYPE_FROM_CLASS(klass), G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION,
                             G_CALLBACK(request_reset), NULL, NULL, NULL, G_TYPE_NONE, 0);
  g_signal_new_class_handler("refit", G_TYPE_FROM_CLASS(klass), G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION,
                             G_CALLBACK(request_refit), NULL, NULL, NULL, G_TYPE_NONE, 0);

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  element_class->post_message = gst_sysident_post_message;
  element_class->change_state = change_state;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);

  klass->parent.transform_caps = transform_caps;
  klass->parent.transform_meta = transform_meta;
  klass->parent.stop = stop;
  gst_type_mark_as_plugin_api(GST_TYPE_IDENT_BASE, 0);
}

static void gst_ident_base_init(GstIdentBase *self) {
  self->given = gst_structure_new_empty("given");
  gst_base_transform_set_passthrough(&self->parent, FALSE);
  gst_base_transform_set_gap_aware(&self->parent, TRUE);
}
