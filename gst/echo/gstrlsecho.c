/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsecho: identifies the echo path from a loudspeaker to a microphone, and cancels the echo.
 *
 *   gst-launch-1.0 rlsecho name=aec ! wavenc ! filesink location=clean.wav \
 *     filesrc location=mic.wav ! wavparse ! aec.sink \
 *     filesrc location=far.wav ! wavparse ! aec.reference
 *
 * Besides the fields of every report, its "rlsecho" messages hold:
 *
 *   erle               double  microphone over output since the previous report, in dB
 *   delay              double  from the reference to its strongest echo, in ms
 *   drift              double  by which the microphone's clock is the faster, in ppm
 *   reference-missing  uint64  frames so far that had no reference
 *   rate               int     of the stream
 *   impulse-response   double [microphone][reference][tap], with report-response only
 *   saved-state        GBytes  in the last report only: what model-location starts from */
#include "gstechodebug.h"
#include "gstrlsechoevents.h"
#include "gstrlsechopairing.h"
#include "gstsysidentelements.h"
#include "gstsysidentreport.h"

#define GST_TYPE_RLS_ECHO (gst_rls_echo_get_type())
G_DECLARE_FINAL_TYPE(GstRlsEcho, gst_rls_echo, GST, RLS_ECHO, GstAggregator)

#define RATES "[ " G_STRINGIFY(SYSIDENT_ECHO_MIN_RATE) ", " G_STRINGIFY(SYSIDENT_ECHO_MAX_RATE) " ]"
#define CAPS_UP_TO(channels) GST_SYSIDENT_CAPS_MAKE(RATES, "[ 1, " G_STRINGIFY(channels) " ]")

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
  PROP_COUNT,
};

/* The sink pads are its children, so that a launch line can set sink::offset. */
static GObject *get_child(GstChildProxy *proxy, guint index) {
  GstRlsEcho *self = (GstRlsEcho *)proxy;
  return index < 2 ? gst_object_ref(index ? self->reference.pad : self->microphone.pad) : NULL;
}

static guint count_children(GstChildProxy *proxy G_GNUC_UNUSED) {
  return 2;
}

static void init_child_proxy(GstChildProxyInterface *interface) {
  interface->get_child_by_index = get_child;
  interface->get_children_count = count_children;
}

G_DEFINE_TYPE_WITH_CODE(GstRlsEcho, gst_rls_echo, GST_TYPE_AGGREGATOR,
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
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
  }
  GST_OBJECT_UNLOCK(object);
}

static GstEchoProperties copy_properties(GstRlsEcho *self) {
  GST_OBJECT_LOCK(self);
  const GstEchoProperties properties = self->properties;
  GST_OBJECT_UNLOCK(self);
  return properties;
}

static gchar *copy_model_location(GstRlsEcho *self) {
  GST_OBJECT_LOCK(self);
  gchar *location = g_strdup(self->model_location);
  GST_OBJECT_UNLOCK(self);
  return location;
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  const GstEchoProperties properties = copy_properties(GST_RLS_ECHO(object));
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
    g_value_take_string(value, copy_model_location(GST_RLS_ECHO(object)));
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
  g_object_class_install_properties(object_class, PROP_COUNT, specs);
}

/* The microphone and the output have the same caps. The reference's are its own affair. */
static gboolean answer_caps(GstPad *pad, GstPad *other, GstQuery *query) {
  GstCaps *filter = NULL;
  gst_query_parse_caps(query, &filter);
  g_autoptr(GstCaps) template = gst_pad_get_pad_template_caps(pad);
  g_autoptr(GstCaps) wanted =
      gst_caps_intersect_full(filter ? filter : template, template, GST_CAPS_INTERSECT_FIRST);
  g_autoptr(GstCaps) offered = gst_pad_peer_query_caps(other, wanted);
  g_autoptr(GstCaps) caps = gst_caps_intersect_full(offered, wanted, GST_CAPS_INTERSECT_FIRST);
  gst_query_set_caps_result(query, caps);
  return TRUE;
}

static gboolean sink_query(GstAggregator *aggregator, GstAggregatorPad *pad, GstQuery *query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS && pad == GST_RLS_ECHO(aggregator)->microphone.pad)
    return answer_caps(GST_PAD(pad), aggregator->srcpad, query);
  return GST_AGGREGATOR_CLASS(gst_rls_echo_parent_class)->sink_query(aggregator, pad, query);
}

/* Upstream's bytes are not the output's, so only time can be sought. */
static gboolean answer_seeking(GstPad *microphone, GstQuery *query) {
  GstFormat format = GST_FORMAT_UNDEFINED;
  gst_query_parse_seeking(query, &format, NULL, NULL, NULL);
  if (format == GST_FORMAT_TIME)
    return gst_pad_peer_query(microphone, query);
  gst_query_set_seeking(query, format, FALSE, -1, -1);
  return TRUE;
}

static gboolean src_query(GstAggregator *aggregator, GstQuery *query) {
  GstPad *microphone = GST_PAD(GST_RLS_ECHO(aggregator)->microphone.pad);
  if (gst_sysident_query_is_about_data(query))
    return gst_sysident_query_data(aggregator->srcpad, query);
  switch (GST_QUERY_TYPE(query)) {
  case GST_QUERY_CAPS:
    return answer_caps(aggregator->srcpad, microphone, query);
  case GST_QUERY_SEEKING:
    return answer_seeking(microphone, query);
  case GST_QUERY_POSITION:
  case GST_QUERY_DURATION:
  case GST_QUERY_CONVERT:
    return gst_pad_peer_query(microphone, query);
  default:
    return GST_AGGREGATOR_CLASS(gst_rls_echo_parent_class)->src_query(aggregator, query);
  }
}

static GstFlowReturn flush(GstAggregator *aggregator) {
  GstRlsEcho *self = GST_RLS_ECHO(aggregator);
  gst_rls_echo_reset_pairing(self);
  g_atomic_int_set(&self->stopped, FALSE);
  return GST_FLOW_OK;
}

static gboolean stop(GstAggregator *aggregator) {
  GstRlsEcho *self = GST_RLS_ECHO(aggregator);
  g_mutex_lock(&self->stream_lock);
  gst_echo_input_reset(&self->microphone);
  gst_echo_input_reset(&self->reference);
  gst_echo_output_reset(&self->output, aggregator, &self->microphone.segment);
  g_mutex_unlock(&self->stream_lock);
  g_atomic_int_set(&self->flush, GST_ECHO_FLUSH_TOGETHER);
  return TRUE;
}

static gboolean start(GstAggregator *aggregator) {
  GstRlsEcho *self = GST_RLS_ECHO(aggregator);
  stop(aggregator);
  self->output.properties = copy_properties(self);
  g_autofree gchar *location = copy_model_location(self);
  if (location && *location && !gst_echo_output_read_model(&self->output, location))
    return FALSE;
  return flush(aggregator) == GST_FLOW_OK;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED ||
      transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    gst_rls_echo_set_link_awaited(GST_RLS_ECHO(element),
                                  transition == GST_STATE_CHANGE_PAUSED_TO_READY);
  return GST_ELEMENT_CLASS(gst_rls_echo_parent_class)->change_state(element, transition);
}

static void finalize(GObject *object) {
  GstRlsEcho *self = GST_RLS_ECHO(object);
  gst_echo_input_finalize(&self->microphone);
  gst_echo_input_finalize(&self->reference);
  g_free(self->model_location);
  g_mutex_clear(&self->stream_lock);
  g_mutex_clear(&self->end_lock);
  g_cond_clear(&self->linked);
  G_OBJECT_CLASS(gst_rls_echo_parent_class)->finalize(object);
}

static void add_template(GstElementClass *element_class, const gchar *name,
                         GstPadDirection direction, const gchar *description) {
  g_autoptr(GstCaps) caps = gst_caps_from_string(description);
  gst_element_class_add_pad_template(
      element_class, gst_pad_template_new_with_gtype(name, direction, GST_PAD_ALWAYS, caps,
                                                     GST_TYPE_AGGREGATOR_PAD));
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

  GstAggregatorClass *aggregator_class = GST_AGGREGATOR_CLASS(klass);
  aggregator_class->start = start;
  aggregator_class->stop = stop;
  aggregator_class->flush = flush;
  aggregator_class->aggregate = gst_rls_echo_aggregate;
  aggregator_class->get_next_time = gst_rls_echo_get_next_time;
  aggregator_class->sink_event_pre_queue = gst_rls_echo_sink_event_pre_queue;
  aggregator_class->sink_event = gst_rls_echo_sink_event;
  aggregator_class->src_event = gst_rls_echo_src_event;
  aggregator_class->sink_query = sink_query;
  aggregator_class->src_query = src_query;
  /* The microphone's caps are passed on as they come. */
  aggregator_class->negotiate = NULL;
}

static void add_input(GstRlsEcho *self, GstEchoInput *input, const gchar *name) {
  GstPadTemplate *template = gst_element_get_pad_template(GST_ELEMENT(self), name);
  GstPad *pad = gst_pad_new_from_template(template, name);
  gst_echo_input_init(input, GST_AGGREGATOR_PAD(pad));
  gst_element_add_pad(GST_ELEMENT(self), pad);
}

static void gst_rls_echo_init(GstRlsEcho *self) {
  g_mutex_init(&self->stream_lock);
  g_mutex_init(&self->end_lock);
  g_cond_init(&self->linked);
  add_input(self, &self->microphone, "sink");
  add_input(self, &self->reference, "reference");
  gst_rls_echo_watch_pads(self);
  const GstClockTime latency = SYSIDENT_ECHO_MAX_LATENCY * GST_MSECOND;
  gst_aggregator_set_latency(GST_AGGREGATOR(self), latency, latency);
}
