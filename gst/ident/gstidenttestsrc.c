/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* identtestsrc: simulates a plant whose model is known. src/sim/sim.h describes the plants.
 *
 *   gst-launch-1.0 -m identtestsrc plant=sparse num-buffers=2 ! rlsident taps=15 ! fakesink
 *
 * Before its first buffer it posts an "identtestsrc" message with the true model, in the form of a
 * report: coefficients, noise-rms, the layout that identifies it and, for plant=jmls, transition.
 * A plant that drifts is posted again after each buffer. */
#include "gstidentproperties.h"
#include "gstsysidentelements.h"
#include "gstsysidentmodel.h"
#include "gstsysidentreport.h"
#include "gstsysidentsamples.h"
#include "sim.h"

#include <gst/base/gstpushsrc.h>

#define DEFAULT_RATE 48000
#define DEFAULT_SNR 30
#define DEFAULT_BUFFER_FRAMES 1024
#define MAX_BUFFER_FRAMES (1 << 20)
#define PLANTS_OWN (-1.0)

GST_DEBUG_CATEGORY_STATIC(identtestsrc_debug);
#define GST_CAT_DEFAULT identtestsrc_debug

#define GST_IDENT_TEST_SRC(object) ((GstIdentTestSrc *)(object))

typedef struct {
  si_plant plant;
  guint seed;
  gdouble snr;
  guint taps;
  gdouble outlier_share;
  gdouble drift;
  guint buffer_frames;
} Choices;

typedef struct {
  GstPushSrc parent;

  /* Under the object lock. */
  Choices choices;
  guint channels; /* of the running plant, or 0 */

  /* These belong to the streaming thread. */
  si_sim *sim;
  gboolean drifts;
  guint buffer_frames;
  gdouble *frames; /* [buffer_frames][channels] */
  GstSysidentStream stream;
  guint64 offset;
  guint64 caps_offset; /* the frame and the time at which the present caps began */
  GstClockTime caps_time;
} GstIdentTestSrc;

typedef GstPushSrcClass GstIdentTestSrcClass;

enum {
  PROP_PLANT = 1,
  PROP_SEED,
  PROP_SNR,
  PROP_TAPS,
  PROP_OUTLIER_SHARE,
  PROP_DRIFT,
  PROP_SAMPLES_PER_BUFFER,
  PROP_IS_LIVE,
};

GType gst_ident_test_src_get_type(void);
G_DEFINE_TYPE(GstIdentTestSrc, gst_ident_test_src, GST_TYPE_PUSH_SRC)
GST_ELEMENT_REGISTER_DEFINE(identtestsrc, "identtestsrc", GST_RANK_NONE,
                            gst_ident_test_src_get_type())

/* The signals have unit variance, which integer formats would clip. */
static GstStaticPadTemplate src_template = GST_STATIC_PAD_TEMPLATE(
    "src", GST_PAD_SRC, GST_PAD_ALWAYS,
    GST_STATIC_CAPS("audio/x-raw, layout = (string) interleaved, rate = (int) [ 1, MAX ], "
                    "channels = (int) { 2, 4, 6 }, "
                    "format = (string) { " GST_AUDIO_NE(F64) ", " GST_AUDIO_NE(F32) " }"));

static GType plant_type(void) {
  static gsize type;
  static const GEnumValue values[] = {
      {SI_PLANT_FIR, "(u, y): a decaying response on white noise", "fir"},
      {SI_PLANT_SPARSE, "(u, y): five active taps on AR(1) noise", "sparse"},
      {SI_PLANT_OUTLIERS, "(x0, x1, x2, y0, y1, y2): a static gain with gross errors", "outliers"},
      {SI_PLANT_JMLS, "(s0, s1, u, y): a state-space model with three modes", "jmls"},
      {0, NULL, NULL},
  };
  return gst_ident_enum_type(&type, "GstIdentTestSrcPlant", values);
}

static gboolean stop(GstBaseSrc *source) {
  GstIdentTestSrc *self = GST_IDENT_TEST_SRC(source);
  g_clear_pointer(&self->sim, si_sim_destroy);
  g_clear_pointer(&self->frames, g_free);
  GST_OBJECT_LOCK(self);
  self->channels = 0;
  GST_OBJECT_UNLOCK(self);
  return TRUE;
}

static Choices get_choices(gpointer self) {
  GST_OBJECT_LOCK(self);
  const Choices choices = GST_IDENT_TEST_SRC(self)->choices;
  GST_OBJECT_UNLOCK(self);
  return choices;
}

/* Refuses settings here, since GstBaseSrc follows a failure of start() with a second error. */
static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  const Choices choices = get_choices(element);
  const gboolean has_taps = choices.plant == SI_PLANT_FIR || choices.plant == SI_PLANT_SPARSE;
  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED && !has_taps &&
      (choices.taps || choices.drift > 0)) {
    GST_ELEMENT_ERROR(element, LIBRARY, SETTINGS,
                      ("This plant has no taps. Unset taps and drift, or use plant=fir or "
                       "plant=sparse."),
                      (NULL));
    return GST_STATE_CHANGE_FAILURE;
  }
  return GST_ELEMENT_CLASS(gst_ident_test_src_parent_class)->change_state(element, transition);
}

static gboolean start(GstBaseSrc *source) {
  GstIdentTestSrc *self = GST_IDENT_TEST_SRC(source);
  const Choices choices = get_choices(self);
  si_sim_settings settings = si_sim_defaults(choices.plant, choices.seed);
  settings.snr = choices.snr;
  settings.drift = choices.drift;
  if (choices.taps)
    settings.taps = choices.taps;
  if (choices.outlier_share >= 0)
    settings.outlier_share = choices.outlier_share;
  self->sim = si_sim_create(&settings);
  const gsize channels = self->sim ? si_sim_layout(self->sim)->channels : 0;
  self->frames = g_try_new(gdouble, channels * choices.buffer_frames);
  if (!self->frames) {
    GST_ELEMENT_ERROR(self, RESOURCE, FAILED, ("Out of memory. Lower samplesperbuffer."), (NULL));
    stop(source);
    return FALSE;
  }
  GST_INFO_OBJECT(self, "plant %d with seed %u at %g dB, on %" G_GSIZE_FORMAT " channels",
                  choices.plant, choices.seed, choices.snr, channels);
  self->drifts = choices.drift > 0;
  self->buffer_frames = choices.buffer_frames;
  self->offset = self->caps_offset = self->caps_time = 0;
  GST_OBJECT_LOCK(self);
  self->channels = channels;
  GST_OBJECT_UNLOCK(self);
  return TRUE;
}

static GstCaps *get_caps(GstBaseSrc *source, GstCaps *filter) {
  GST_OBJECT_LOCK(source);
  const guint channels = GST_IDENT_TEST_SRC(source)->channels;
  GST_OBJECT_UNLOCK(source);
  g_autoptr(GstCaps) caps = gst_caps_make_writable(gst_pad_get_pad_template_caps(source->srcpad));
  if (channels)
    gst_caps_set_simple(caps, "channels", G_TYPE_INT, channels, NULL);
  if (channels > 2)
    gst_caps_set_simple(caps, "channel-mask", GST_TYPE_BITMASK, (guint64)0, NULL);
  return filter ? gst_caps_intersect_full(filter, caps, GST_CAPS_INTERSECT_FIRST)
                : gst_caps_ref(caps);
}

static GstCaps *fixate(GstBaseSrc *source, GstCaps *caps) {
  caps = gst_caps_make_writable(gst_caps_truncate(caps));
  GstStructure *fields = gst_caps_get_structure(caps, 0);
  gst_structure_fixate_field_nearest_int(fields, "rate", DEFAULT_RATE);
  gst_structure_fixate_field_string(fields, "format", GST_AUDIO_NE(F64));
  return GST_BASE_SRC_CLASS(gst_ident_test_src_parent_class)->fixate(source, caps);
}

static GstClockTime next_time(const GstIdentTestSrc *self) {
  const guint64 frames = self->offset - self->caps_offset;
  return self->caps_time + (frames ? gst_sysident_stream_time(&self->stream, frames) : 0);
}

static gboolean set_caps(GstBaseSrc *source, GstCaps *caps) {
  GstIdentTestSrc *self = GST_IDENT_TEST_SRC(source);
  GST_DEBUG_OBJECT(self, "from frame %" G_GUINT64_FORMAT ": %" GST_PTR_FORMAT, self->offset, caps);
  self->caps_time = next_time(self);
  self->caps_offset = self->offset;
  return gst_sysident_stream_from_caps(&self->stream, caps);
}

static gboolean answer_query(GstBaseSrc *source, GstQuery *query) {
  return gst_sysident_query_is_about_data(query)
             ? gst_sysident_query_data(source->srcpad, query)
             : GST_BASE_SRC_CLASS(gst_ident_test_src_parent_class)->query(source, query);
}

static void get_times(GstBaseSrc *source, GstBuffer *buffer, GstClockTime *begin,
                      GstClockTime *end) {
  const gboolean live = gst_base_src_is_live(source);
  *begin = live ? GST_BUFFER_PTS(buffer) : GST_CLOCK_TIME_NONE;
  *end = live ? *begin + GST_BUFFER_DURATION(buffer) : GST_CLOCK_TIME_NONE;
}

static void post_model(GstIdentTestSrc *self) {
  const sysident_model *model = si_sim_model(self->sim);
  GstStructure *report = gst_sysident_report_new(GST_ELEMENT(self), self->offset,
                                                 &self->parent.parent.segment, next_time(self), 0);
  gst_sysident_report_set_model(report, model, model->transition != NULL);
  gst_structure_set(report, "rate", G_TYPE_INT, self->stream.rate, NULL);
  gst_sysident_report_set_layout(report, si_sim_layout(self->sim), NULL);
  gst_element_post_message(GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), report));
}

static GstFlowReturn create(GstPushSrc *source, GstBuffer **result) {
  GstIdentTestSrc *self = GST_IDENT_TEST_SRC(source);
  const gsize size = (gsize)self->buffer_frames * self->stream.frame_size;
  if (self->offset == 0)
    post_model(self);
  si_sim_generate(self->sim, self->frames, self->buffer_frames, NULL);
  gpointer samples = g_malloc(size);
  gst_sysident_samples_write(self->stream.format, self->frames, samples,
                             self->buffer_frames * self->stream.channels);

  GstBuffer *buffer = gst_buffer_new_wrapped(samples, size);
  GST_BUFFER_OFFSET(buffer) = self->offset;
  GST_BUFFER_PTS(buffer) = next_time(self);
  self->offset += self->buffer_frames;
  GST_BUFFER_OFFSET_END(buffer) = self->offset;
  GST_BUFFER_DURATION(buffer) = next_time(self) - GST_BUFFER_PTS(buffer);
  if (self->drifts)
    post_model(self);
  *result = buffer;
  return GST_FLOW_OK;
}

/* Where a property other than plant and is-live is kept. */
static gpointer choice(Choices *choices, guint id) {
  gpointer const places[] = {
      [PROP_SEED] = &choices->seed,   [PROP_SNR] = &choices->snr,
      [PROP_TAPS] = &choices->taps,   [PROP_OUTLIER_SHARE] = &choices->outlier_share,
      [PROP_DRIFT] = &choices->drift, [PROP_SAMPLES_PER_BUFFER] = &choices->buffer_frames,
  };
  return places[id];
}

static void set_property(GObject *object, guint id, const GValue *value,
                         GParamSpec *spec G_GNUC_UNUSED) {
  Choices *choices = &GST_IDENT_TEST_SRC(object)->choices;
  if (id == PROP_IS_LIVE) {
    gst_base_src_set_live(GST_BASE_SRC(object), g_value_get_boolean(value));
    return;
  }
  GST_OBJECT_LOCK(object);
  if (id == PROP_PLANT)
    choices->plant = g_value_get_enum(value);
  else if (G_VALUE_HOLDS_UINT(value))
    *(guint *)choice(choices, id) = g_value_get_uint(value);
  else
    *(gdouble *)choice(choices, id) = g_value_get_double(value);
  GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec G_GNUC_UNUSED) {
  Choices choices = get_choices(object);
  if (id == PROP_IS_LIVE)
    g_value_set_boolean(value, gst_base_src_is_live(GST_BASE_SRC(object)));
  else if (id == PROP_PLANT)
    g_value_set_enum(value, choices.plant);
  else if (G_VALUE_HOLDS_UINT(value))
    g_value_set_uint(value, *(guint *)choice(&choices, id));
  else
    g_value_set_double(value, *(gdouble *)choice(&choices, id));
}

static void install_properties(GObjectClass *klass) {
  GParamSpec *specs[] = {
      [PROP_PLANT] = g_param_spec_enum("plant", "Plant", "The system, and the channels of a frame",
                                       plant_type(), SI_PLANT_FIR, GST_IDENT_PARAM_READY),
      [PROP_SEED] = g_param_spec_uint("seed", "Seed", "Seed of the signals and of a drawn response",
                                      0, G_MAXUINT32, 0, GST_IDENT_PARAM_READY),
      [PROP_SNR] = g_param_spec_double("snr", "SNR",
                                       "Power of the clean output over that of its noise, in dB "
                                       "(inf: no noise)",
                                       -100, INFINITY, DEFAULT_SNR, GST_IDENT_PARAM_READY),
      [PROP_TAPS] = g_param_spec_uint("taps", "Taps",
                                      "Length of the response, in frames (0: 32 for fir, 15 for "
                                      "sparse)",
                                      0, G_MAXUINT16, 0, GST_IDENT_PARAM_READY),
      [PROP_OUTLIER_SHARE] = g_param_spec_double(
          "outlier-share", "Outlier share",
          "Share of the frames whose output has a gross error (below 0: 1/3 for plant=outliers, "
          "and none for the others)",
          PLANTS_OWN, 1, PLANTS_OWN, GST_IDENT_PARAM_READY),
      [PROP_DRIFT] = g_param_spec_double("drift", "Drift",
                                         "Deviation of each active tap's random step, per frame", 0,
                                         1, 0, GST_IDENT_PARAM_READY),
      [PROP_SAMPLES_PER_BUFFER] =
          g_param_spec_uint("samplesperbuffer", "Samples per buffer", "Frames in each buffer", 1,
                            MAX_BUFFER_FRAMES, DEFAULT_BUFFER_FRAMES, GST_IDENT_PARAM_READY),
      [PROP_IS_LIVE] = g_param_spec_boolean("is-live", "Is live", "Produce frames in real time",
                                            FALSE, GST_IDENT_PARAM_READY),
  };
  for (guint id = PROP_PLANT; id < G_N_ELEMENTS(specs); id++)
    g_object_class_install_property(klass, id, specs[id]);
}

static void gst_ident_test_src_class_init(GstIdentTestSrcClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  install_properties(object_class);

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  element_class->change_state = change_state;
  gst_element_class_add_static_pad_template(element_class, &src_template);
  GST_DEBUG_CATEGORY_INIT(identtestsrc_debug, "identtestsrc", 0, "Identification test source");
  gst_element_class_set_static_metadata(element_class, "Identification test source", "Source/Audio",
                                        "Simulates a known plant and posts its true model",
                                        GST_SYSIDENT_AUTHOR);

  GstBaseSrcClass *source_class = GST_BASE_SRC_CLASS(klass);
  source_class->start = start;
  source_class->stop = stop;
  source_class->get_caps = get_caps;
  source_class->fixate = fixate;
  source_class->set_caps = set_caps;
  source_class->query = answer_query;
  source_class->get_times = get_times;
  klass->create = create;
}

static void gst_ident_test_src_init(GstIdentTestSrc *self) {
  self->choices = (Choices){
      .snr = DEFAULT_SNR, .outlier_share = PLANTS_OWN, .buffer_frames = DEFAULT_BUFFER_FRAMES};
  gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
}
