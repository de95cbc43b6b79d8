/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsecho: identifies the echo path from a loudspeaker to a microphone, and cancels the echo.
 *
 *   gst-launch-1.0 rlsecho name=aec ! wavenc ! filesink location=clean.wav \
 *     filesrc location=mic.wav ! wavparse ! aec.sink \
 *     filesrc location=far.wav ! wavparse ! aec.reference
 *
 * Besides the fields of every report, its "rlsecho" messages hold:
 *
 *   state              string  no-reference, searching, no-echo or cancelling
 *   erle-total         double  microphone over output since the start, in dB
 *   erle               double  microphone over output since the previous report, in dB
 *   delay              double  from the reference to its strongest echo, in ms
 *   drift              double  by which the microphone's clock is the faster, in ppm
 *   reference-missing  uint64  frames so far that had no reference
 *   rate               int     of the stream
 *   impulse-response   double [microphone][reference][tap], with report-response only
 *   saved-state        GBytes  in the last report only: what model-location starts from */
#include "gstechodebug.h"
#include "gstechoplanes.h"
#include "gstrlsechoevents.h"
#include "gstrlsechoflow.h"
#include "gstrlsechoqueries.h"
#include "gstsysidentelements.h"
#include "gstsysidentreport.h"

#define GST_TYPE_RLS_ECHO (gst_rls_echo_get_type())
G_DECLARE_FINAL_TYPE(GstRlsEcho, gst_rls_echo, GST, RLS_ECHO, GstElement)

#define RATES "[ " G_STRINGIFY(SYSIDENT_ECHO_MIN_RATE) ", " G_STRINGIFY(SYSIDENT_ECHO_MAX_RATE) " ]"
#define CAPS_UP_TO(channels) GST_ECHO_CAPS_MAKE(RATES, "[ 1, " G_STRINGIFY(channels) " ]")

/* The name that GStreamer gives the first one. */
#define DEFAULT_PROBE "rlsechoprobe0"
#define MOST_LATENCY (3600 * GST_SECOND)

#define FIXED (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)
#define LIVE (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING)

enum {
  PROP_TAIL = 1,
  PROP_MAX_DELAY,
  PROP_SUPPRESSION,
  PROP_ETA,
  PROP_ADAPT,
  PROP_REPORT_EVERY,
  PROP_POST_MESSAGES,
  PROP_REPORT_RESPONSE,
  PROP_MODEL_LOCATION,
  PROP_PROBE,
  PROP_LATENCY,
  PROP_COUNT,
};

/* The sink pads are its children, so that a launch line can set sink::offset. */
static GObject *get_child(GstChildProxy *proxy, guint index) {
  GstRlsEcho *self = (GstRlsEcho *)proxy;
  return index < 2 ? gst_object_ref(index ? self->referencepad : self->sinkpad) : NULL;
}

static guint count_children(GstChildProxy *proxy G_GNUC_UNUSED) {
  return 2;
}

static void init_child_proxy(GstChildProxyInterface *interface) {
  interface->get_child_by_index = get_child;
  interface->get_children_count = count_children;
}

G_DEFINE_TYPE_WITH_CODE(GstRlsEcho, gst_rls_echo, GST_TYPE_ELEMENT,
                        G_IMPLEMENT_INTERFACE(GST_TYPE_CHILD_PROXY, init_child_proxy))
GST_ELEMENT_REGISTER_DEFINE(rlsecho, "rlsecho", GST_RANK_NONE, GST_TYPE_RLS_ECHO)

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  GstRlsEcho *self = GST_RLS_ECHO(object);
  GstEchoProperties *properties = &self->properties;
  GST_OBJECT_LOCK(object);
  switch (id) {
  case PROP_TAIL:
    properties->tail = g_value_get_uint(value);
    break;
  case PROP_MAX_DELAY:
    properties->max_delay = g_value_get_uint(value);
    break;
  case PROP_SUPPRESSION:
    properties->tuning.suppression = g_value_get_double(value);
    break;
  case PROP_ETA:
    properties->tuning.eta = g_value_get_double(value);
    break;
  case PROP_ADAPT:
    properties->tuning.adapt = g_value_get_boolean(value);
    break;
  case PROP_REPORT_EVERY:
    properties->report_every = g_value_get_uint(value);
    break;
  case PROP_POST_MESSAGES:
    properties->post_messages = g_value_get_boolean(value);
    break;
  case PROP_REPORT_RESPONSE:
    properties->report_response = g_value_get_boolean(value);
    break;
  case PROP_MODEL_LOCATION:
    g_free(self->model_location);
    self->model_location = g_value_dup_string(value);
    break;
  case PROP_PROBE:
    g_free(self->probe);
    self->probe = g_value_dup_string(value);
    break;
  case PROP_LATENCY:
    properties->latency = g_value_get_uint64(value);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
  }
  GST_OBJECT_UNLOCK(object);
  if (id == PROP_LATENCY)
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_latency(GST_OBJECT(self)));
}

static GstEchoProperties copy_properties(GstRlsEcho *self) {
  GST_OBJECT_LOCK(self);
  const GstEchoProperties properties = self->properties;
  GST_OBJECT_UNLOCK(self);
  return properties;
}

static gchar *copy_string(GstRlsEcho *self, gchar *const *property) {
  GST_OBJECT_LOCK(self);
  gchar *copy = g_strdup(*property);
  GST_OBJECT_UNLOCK(self);
  return copy;
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  GstRlsEcho *self = GST_RLS_ECHO(object);
  const GstEchoProperties properties = copy_properties(self);
  switch (id) {
  case PROP_TAIL:
    g_value_set_uint(value, properties.tail);
    break;
  case PROP_MAX_DELAY:
    g_value_set_uint(value, properties.max_delay);
    break;
  case PROP_SUPPRESSION:
    g_value_set_double(value, properties.tuning.suppression);
    break;
  case PROP_ETA:
    g_value_set_double(value, properties.tuning.eta);
    break;
  case PROP_ADAPT:
    g_value_set_boolean(value, properties.tuning.adapt);
    break;
  case PROP_REPORT_EVERY:
    g_value_set_uint(value, properties.report_every);
    break;
  case PROP_POST_MESSAGES:
    g_value_set_boolean(value, properties.post_messages);
    break;
  case PROP_REPORT_RESPONSE:
    g_value_set_boolean(value, properties.report_response);
    break;
  case PROP_MODEL_LOCATION:
    g_value_take_string(value, copy_string(self, &self->model_location));
    break;
  case PROP_PROBE:
    g_value_take_string(value, copy_string(self, &self->probe));
    break;
  case PROP_LATENCY:
    g_value_set_uint64(value, properties.latency);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
  }
}

static void install_properties(GObjectClass *object_class) {
  const sysident_echo_settings defaults = sysident_echo_default_settings();
  GParamSpec *specs[PROP_COUNT] = {NULL};
  specs[PROP_TAIL] = g_param_spec_uint("tail", "Tail", "Modelled length of the echo, in ms",
                                       SYSIDENT_ECHO_MIN_TAIL, SYSIDENT_ECHO_MAX_TAIL,
                                       defaults.tail, FIXED | G_PARAM_CONSTRUCT);
  specs[PROP_MAX_DELAY] = g_param_spec_uint(
      "max-delay", "Maximum delay", "Longest delay before the echo that is searched for, in ms", 0,
      SYSIDENT_ECHO_MAX_DELAY, defaults.max_delay, FIXED | G_PARAM_CONSTRUCT);
  specs[PROP_SUPPRESSION] =
      g_param_spec_double("suppression", "Suppression",
                          "0 only subtracts the echo; up to 1 also attenuates what is left of it",
                          0, 1, 0, LIVE | GST_PARAM_CONTROLLABLE);
  specs[PROP_ETA] = g_param_spec_double(
      "eta", "Eta",
      "Above 0: weight each band by 1/(|error| + eta), in units of full scale, and not by the "
      "talker's estimated power",
      0, G_MAXDOUBLE, 0, LIVE | GST_PARAM_CONTROLLABLE);
  specs[PROP_ADAPT] =
      g_param_spec_boolean("adapt", "Adapt", "Keep learning; false freezes the model", TRUE,
                           LIVE | GST_PARAM_CONTROLLABLE | G_PARAM_CONSTRUCT);
  specs[PROP_REPORT_EVERY] =
      g_param_spec_uint("report-every", "Report every",
                        "Frames between reports; 0 is a tenth of a second", 0, G_MAXUINT, 0, LIVE);
  specs[PROP_POST_MESSAGES] = g_param_spec_boolean(
      "post-messages", "Post messages", "Post reports on the bus", TRUE, LIVE | G_PARAM_CONSTRUCT);
  specs[PROP_REPORT_RESPONSE] = g_param_spec_boolean(
      "report-response", "Report response",
      "Add the canceller's filter to the reports, as impulse-response "
      "[microphone][reference][tap]; it is no measurement of the room, for which there is rlsident",
      FALSE, LIVE);
  specs[PROP_MODEL_LOCATION] = g_param_spec_string(
      "model-location", "Model location",
      "A file that identlog wrote after rlsecho, whose model to start from", NULL, FIXED);
  specs[PROP_PROBE] = g_param_spec_string(
      "probe", "Probe",
      "The name of the rlsechoprobe that gives the reference; by default " DEFAULT_PROBE
      ", while the reference pad is unlinked",
      NULL, FIXED);
  specs[PROP_LATENCY] = g_param_spec_uint64(
      "latency", "Latency", "By how long a live microphone may wait for a late reference, in ns", 0,
      MOST_LATENCY, 0, LIVE);
  g_object_class_install_properties(object_class, PROP_COUNT, specs);
}

/* Only while no pad is active. */
static void reset(GstRlsEcho *self) {
  gst_echo_listener_remove(&self->listener);
  g_clear_pointer(&self->listener.name, g_free);
  g_queue_clear_full(&self->waiting, gst_echo_run_free);
  gst_clear_event(&self->end);
  gst_echo_input_reset(&self->microphone);
  gst_echo_output_reset(&self->output, GST_ELEMENT(self), self->srcpad, &self->microphone.segment,
                        &self->properties);
  const gint64 max_delay = (gint64)(self->output.properties.max_delay * GST_MSECOND);
  self->pairing = (GstEchoPairing){.headroom = gst_echo_headroom_new(max_delay)};
  g_mutex_lock(&self->lock);
  gst_echo_reference_reset(&self->reference);
  self->shared = (GstEchoShared){0};
  g_mutex_unlock(&self->lock);
}

static gboolean start(GstRlsEcho *self) {
  reset(self);
  g_autofree gchar *location = copy_string(self, &self->model_location);
  if (location && *location && !gst_echo_output_read_model(&self->output, location))
    return FALSE;
  g_autofree gchar *probe = copy_string(self, &self->probe);
  const gboolean named = probe && *probe;
  GST_RLS_ECHO_SHARE(self, probed, named);
  self->listener = (GstEchoListener){
      .element = GST_ELEMENT(self),
      .name = g_strdup(named ? probe : DEFAULT_PROBE),
      .unlinked = named ? NULL : self->referencepad,
      .take = gst_rls_echo_take_played,
      .correct = gst_rls_echo_correct_played,
  };
  gst_echo_listener_add(&self->listener);
  return TRUE;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  GstRlsEcho *self = GST_RLS_ECHO(element);
  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED && !start(self))
    return GST_STATE_CHANGE_FAILURE;
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY) {
    GST_RLS_ECHO_SHARE(self, microphone_flushing, TRUE);
    GST_RLS_ECHO_SHARE(self, reference_flushing, TRUE);
  }
  const GstStateChangeReturn result =
      GST_ELEMENT_CLASS(gst_rls_echo_parent_class)->change_state(element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    reset(self);
  return result;
}

static void finalize(GObject *object) {
  GstRlsEcho *self = GST_RLS_ECHO(object);
  reset(self);
  g_object_unref(self->microphone.partial);
  gst_echo_reference_finalize(&self->reference);
  g_free(self->model_location);
  g_free(self->probe);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->changed);
  G_OBJECT_CLASS(gst_rls_echo_parent_class)->finalize(object);
}

static void add_template(GstElementClass *element_class, const gchar *name,
                         GstPadDirection direction, const gchar *description) {
  g_autoptr(GstCaps) caps = gst_caps_from_string(description);
  gst_element_class_add_pad_template(element_class,
                                     gst_pad_template_new(name, direction, GST_PAD_ALWAYS, caps));
}

static void gst_rls_echo_class_init(GstRlsEchoClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  install_properties(object_class);
  gst_sysident_meta_get_info();
  GST_DEBUG_CATEGORY_INIT(gst_echo_debug, "rlsecho", 0, "Echo canceller");

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  element_class->post_message = gst_sysident_post_message;
  add_template(element_class, "sink", GST_PAD_SINK, CAPS_UP_TO(SYSIDENT_ECHO_MAX_MICROPHONES));
  add_template(element_class, "reference", GST_PAD_SINK, CAPS_UP_TO(SYSIDENT_ECHO_MAX_REFERENCES));
  add_template(element_class, "src", GST_PAD_SRC, CAPS_UP_TO(SYSIDENT_ECHO_MAX_MICROPHONES));
  element_class->change_state = change_state;
  gst_element_class_set_static_metadata(
      element_class, "RLS echo canceller", "Filter/Effect/Audio",
      "Removes the echo of the reference (what was played) from the sink (the microphone)",
      GST_SYSIDENT_AUTHOR);
}

static GstPad *add_pad(GstRlsEcho *self, const gchar *name, GstPadChainFunction chain,
                       GstPadEventFunction event, GstPadQueryFunction query) {
  GstPad *pad =
      gst_pad_new_from_template(gst_element_get_pad_template(GST_ELEMENT(self), name), name);
  if (chain)
    gst_pad_set_chain_function(pad, chain);
  gst_pad_set_event_function(pad, event);
  gst_pad_set_query_function(pad, query);
  gst_element_add_pad(GST_ELEMENT(self), pad);
  return pad;
}

static void gst_rls_echo_init(GstRlsEcho *self) {
  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
  self->srcpad = add_pad(self, "src", NULL, gst_rls_echo_src_event, gst_rls_echo_src_query);
  self->sinkpad = add_pad(self, "sink", gst_rls_echo_microphone_chain,
                          gst_rls_echo_microphone_event, gst_rls_echo_microphone_query);
  self->referencepad = add_pad(self, "reference", gst_rls_echo_reference_chain,
                               gst_rls_echo_reference_event, gst_rls_echo_reference_query);
  GST_PAD_SET_ACCEPT_TEMPLATE(self->referencepad);
  reset(self);
}
