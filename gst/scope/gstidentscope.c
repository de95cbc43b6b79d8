/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* identscope draws the reports of rlsident, jmlsident or rlsecho, one video frame for each.
 *
 *   gst-launch-1.0 identtestsrc num-buffers=50 ! rlsident ! identscope final-only=true \
 *     ! pngenc ! filesink location=model.png
 *
 * A frame has its report's timestamp and duration. It posts no messages of its own. */
#include "gstsysidentelements.h"
#include "gstsysidentreport.h"
#include "gstsysidentsamples.h"
#include "picture.h"

#include <gst/video/video.h>

/* Cairo's ARGB32, by the order of its bytes. */
#if G_BYTE_ORDER == G_LITTLE_ENDIAN
#define CAIRO_VIDEO_FORMAT GST_VIDEO_FORMAT_BGRA
#else
#define CAIRO_VIDEO_FORMAT GST_VIDEO_FORMAT_ARGB
#endif

/* What windows, image encoders and video encoders take. The largest frame is 256 MiB. */
#define VIDEO_CAPS                                                                                 \
  "video/x-raw, format = (string) { BGRx, BGRA, RGB, RGBA, RGBx, xRGB, ARGB, I420 }, "             \
  "width = (int) [ 1, 8192 ], height = (int) [ 1, 8192 ], framerate = (fraction) [ 0, MAX ]"

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE(
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(GST_SYSIDENT_CAPS));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(VIDEO_CAPS));

enum {
  PROP_FINAL_ONLY = 1
};

GST_DEBUG_CATEGORY_STATIC(identscope_debug);
#define GST_CAT_DEFAULT identscope_debug

G_DECLARE_FINAL_TYPE(GstIdentScope, gst_ident_scope, GST, IDENT_SCOPE, GstElement)

struct _GstIdentScope {
  GstElement parent;
  GstPad *sinkpad, *srcpad;

  gint final_only;             /* atomic */
  GstClockTime report_latency; /* under the object lock */

  /* The rest belongs to the streaming thread. */
  GstSysidentStream stream;
  GstSysidentReader reader;
  Scene scene;
  gboolean undrawn; /* the scene is newer than the last frame */
  gboolean had_audio;
  gboolean failed;
  gboolean prerolled; /* a frame or a gap has gone out since the start or the last flush */
  GstVideoInfo drawn_info, sent_info;
  GstVideoConverter *converter;
};

G_DEFINE_TYPE(GstIdentScope, gst_ident_scope, GST_TYPE_ELEMENT)
GST_ELEMENT_REGISTER_DEFINE(identscope, "identscope", GST_RANK_NONE, gst_ident_scope_get_type())

/* Where downstream leaves a choice, the picture gets its default size or keeps its shape. */
static GstCaps *fixate(GstCaps *caps) {
  caps = gst_caps_make_writable(gst_caps_truncate(caps));
  GstStructure *fields = gst_caps_get_structure(caps, 0);
  gint height = PICTURE_DEFAULT_HEIGHT, width = 0;
  gst_structure_get_int(fields, "height", &height);
  gst_structure_fixate_field_nearest_int(fields, "width",
                                         height * PICTURE_DEFAULT_WIDTH / PICTURE_DEFAULT_HEIGHT);
  gst_structure_get_int(fields, "width", &width);
  gst_structure_fixate_field_nearest_int(fields, "height",
                                         width * PICTURE_DEFAULT_HEIGHT / PICTURE_DEFAULT_WIDTH);
  gst_structure_fixate_field_nearest_fraction(fields, "framerate", 0, 1);
  if (gst_structure_has_field(fields, "pixel-aspect-ratio"))
    gst_structure_fixate_field_nearest_fraction(fields, "pixel-aspect-ratio", 1, 1);
  return gst_caps_fixate(caps);
}

static gboolean negotiate(GstIdentScope *self) {
  g_autoptr(GstCaps) offered = gst_pad_get_pad_template_caps(self->srcpad);
  g_autoptr(GstCaps) wanted = gst_pad_peer_query_caps(self->srcpad, offered);
  if (gst_caps_is_empty(wanted))
    return FALSE;
  g_autoptr(GstCaps) caps = fixate(g_steal_pointer(&wanted));
  GstVideoInfo info;
  if (!gst_video_info_from_caps(&info, caps) || !gst_pad_set_caps(self->srcpad, caps))
    return FALSE;

  GST_INFO_OBJECT(self, "drawing for %" GST_PTR_FORMAT, caps);
  self->sent_info = info;
  gst_video_info_set_interlaced_format(&self->drawn_info, CAIRO_VIDEO_FORMAT, info.interlace_mode,
                                       info.width, info.height);
  self->drawn_info.fps_n = info.fps_n;
  self->drawn_info.fps_d = info.fps_d;
  g_clear_pointer(&self->converter, gst_video_converter_free);
  self->converter = gst_video_converter_new(&self->drawn_info, &self->sent_info, NULL);
  return self->converter != NULL;
}

static GstBuffer *new_frame(GstVideoInfo *info, GstVideoFrame *frame) {
  /* Zeroed, so that the padding of each row holds nothing of what the memory held before. */
  gpointer pixels = g_try_malloc0(info->size);
  if (!pixels)
    return NULL;
  GstBuffer *buffer = gst_buffer_new_wrapped(pixels, info->size);
  if (!gst_video_frame_map(frame, info, buffer,
                           GST_MAP_READWRITE | GST_VIDEO_FRAME_MAP_FLAG_NO_REF))
    gst_clear_buffer(&buffer);
  return buffer;
}

/* NULL if there is no memory for it. */
static GstBuffer *draw_frame(GstIdentScope *self) {
  GstVideoFrame drawn, sent;
  g_autoptr(GstBuffer) canvas = new_frame(&self->drawn_info, &drawn);
  if (!canvas)
    return NULL;
  cairo_surface_t *surface = cairo_image_surface_create_for_data(
      GST_VIDEO_FRAME_PLANE_DATA(&drawn, 0), CAIRO_FORMAT_ARGB32, GST_VIDEO_FRAME_WIDTH(&drawn),
      GST_VIDEO_FRAME_HEIGHT(&drawn), GST_VIDEO_FRAME_PLANE_STRIDE(&drawn, 0));
  picture_draw(surface, &self->scene);
  cairo_surface_destroy(surface);

  GstBuffer *buffer = new_frame(&self->sent_info, &sent);
  if (buffer) {
    gst_video_converter_frame(self->converter, &drawn, &sent);
    gst_video_frame_unmap(&sent);
  }
  gst_video_frame_unmap(&drawn);
  return buffer;
}

/* A frame is stamped with the start of its report's stretch, but can only be drawn at the end. */
static void announce_latency(GstIdentScope *self, GstClockTime duration) {
  GST_OBJECT_LOCK(self);
  gboolean longer = GST_CLOCK_TIME_IS_VALID(duration) && duration > self->report_latency;
  if (longer)
    self->report_latency = duration;
  GST_OBJECT_UNLOCK(self);
  if (longer)
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_latency(GST_OBJECT(self)));
}

/* Follows an error message. */
static GstFlowReturn give_up(GstIdentScope *self) {
  self->failed = TRUE;
  return GST_SYSIDENT_FLOW_AFTER_ERROR;
}

static GstFlowReturn push_frame(GstIdentScope *self) {
  if ((gst_pad_check_reconfigure(self->srcpad) || !self->converter) && !negotiate(self)) {
    gst_pad_mark_reconfigure(self->srcpad);
    return GST_PAD_IS_FLUSHING(self->srcpad) ? GST_FLOW_FLUSHING : GST_FLOW_NOT_NEGOTIATED;
  }
  GstBuffer *frame = draw_frame(self);
  if (!frame) {
    GST_ELEMENT_ERROR(self, RESOURCE, NO_SPACE_LEFT,
                      ("There is no memory for a picture of %d x %d; ask for a smaller one.",
                       self->sent_info.width, self->sent_info.height),
                      (NULL));
    return give_up(self);
  }
  gst_structure_get_uint64(self->scene.report, "timestamp", &GST_BUFFER_PTS(frame));
  gst_structure_get_uint64(self->scene.report, "duration", &GST_BUFFER_DURATION(frame));
  announce_latency(self, GST_BUFFER_DURATION(frame));
  GST_LOG_OBJECT(self, "drew the report at frame %" G_GUINT64_FORMAT, self->scene.offset);
  self->undrawn = FALSE;
  self->prerolled = TRUE;
  return gst_pad_push(self->srcpad, frame);
}

static GstFlowReturn take_report(const GstStructure *report, gpointer user_data) {
  GstIdentScope *self = user_data;
  g_autoptr(GError) error = NULL;
  if (self->failed)
    return GST_SYSIDENT_FLOW_AFTER_ERROR;
  if (!self->stream.rate)
    return GST_FLOW_OK;
  if (!scene_add(&self->scene, report, self->stream.rate, &error)) {
    GST_ELEMENT_ERROR(self, STREAM, FORMAT, ("A report cannot be drawn: %s.", error->message),
                      (NULL));
    return give_up(self);
  }
  self->undrawn = TRUE;
  return g_atomic_int_get(&self->final_only) ? GST_FLOW_OK : push_frame(self);
}

/* Lets the sink preroll without a frame. Other branches of a tee would wait for it, their queues
 * would fill, and a report that is far off would never be reached. */
static void preroll(GstIdentScope *self, GstClockTime timestamp) {
  if (self->prerolled || !GST_CLOCK_TIME_IS_VALID(timestamp))
    return;
  self->prerolled = TRUE;
  gst_pad_push_event(self->srcpad, gst_event_new_gap(timestamp, 0));
}

static GstFlowReturn chain(G_GNUC_UNUSED GstPad *pad, GstObject *parent, GstBuffer *buffer) {
  GstIdentScope *self = GST_IDENT_SCOPE(parent);
  g_autoptr(GstBuffer) owned = buffer;
  if (!self->stream.rate)
    return GST_FLOW_NOT_NEGOTIATED;
  self->had_audio |= gst_buffer_get_size(owned) > 0;
  GstFlowReturn flow = gst_sysident_reader_buffer(&self->reader, owned, take_report, self);
  if (flow == GST_FLOW_OK)
    preroll(self, GST_BUFFER_PTS(owned));
  return flow;
}

static GstFlowReturn finish(GstIdentScope *self) {
  if (self->had_audio && !self->scene.report)
    GST_ELEMENT_WARNING(self, STREAM, FAILED,
                        ("No report arrived, so nothing was drawn. Put identscope after rlsident, "
                         "jmlsident or rlsecho, with no mixer or encoder in between."),
                        (NULL));
  return self->undrawn ? push_frame(self) : GST_FLOW_OK;
}

static gboolean set_audio_caps(GstIdentScope *self, GstEvent *event) {
  GstCaps *caps = NULL;
  gst_event_parse_caps(event, &caps);
  /* The video caps go out now, as they must come before the segment. */
  return gst_sysident_stream_from_caps(&self->stream, caps) && negotiate(self);
}

static gboolean sink_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstIdentScope *self = GST_IDENT_SCOPE(parent);
  g_autoptr(GstEvent) owned = event;
  GstFlowReturn flow = gst_sysident_reader_event(&self->reader, event, take_report, self);
  if (flow == GST_FLOW_OK && !self->failed && GST_EVENT_TYPE(event) == GST_EVENT_EOS)
    flow = finish(self);
  /* No flow return leads upstream from an event. */
  if (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_NOT_NEGOTIATED)
    GST_ELEMENT_FLOW_ERROR(self, flow);

  GstClockTime timestamp = GST_CLOCK_TIME_NONE;
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_CAPS:
    return set_audio_caps(self, event);
  case GST_EVENT_GAP:
    gst_event_parse_gap(event, &timestamp, NULL);
    preroll(self, timestamp);
    return TRUE;
  case GST_EVENT_FLUSH_STOP:
    self->prerolled = FALSE;
    break;
  default:
    if (gst_sysident_event_is_last_report(event))
      return TRUE;
  }
  return gst_pad_event_default(pad, parent, g_steal_pointer(&owned));
}

static gboolean src_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  /* The number of frames to come is not known, and upstream would answer for its audio. */
  if (gst_sysident_query_is_about_data(query) || !gst_pad_query_default(pad, parent, query))
    return FALSE;
  if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) {
    gboolean live = FALSE;
    GstClockTime min = 0, max = 0;
    gst_query_parse_latency(query, &live, &min, &max);
    GST_OBJECT_LOCK(parent);
    GstClockTime own = GST_IDENT_SCOPE(parent)->report_latency;
    GST_OBJECT_UNLOCK(parent);
    gst_query_set_latency(query, live, min + own, GST_CLOCK_TIME_IS_VALID(max) ? max + own : max);
  }
  return TRUE;
}

static void stop(GstIdentScope *self) {
  gst_sysident_reader_clear(&self->reader);
  scene_clear(&self->scene);
  g_clear_pointer(&self->converter, gst_video_converter_free);
  self->stream = (GstSysidentStream){0};
  self->undrawn = self->had_audio = self->failed = self->prerolled = FALSE;
  GST_OBJECT_LOCK(self);
  self->report_latency = 0;
  GST_OBJECT_UNLOCK(self);
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  GstStateChangeReturn result =
      GST_ELEMENT_CLASS(gst_ident_scope_parent_class)->change_state(element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    stop(GST_IDENT_SCOPE(element));
  return result;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  if (id == PROP_FINAL_ONLY)
    g_atomic_int_set(&GST_IDENT_SCOPE(object)->final_only, g_value_get_boolean(value));
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  if (id == PROP_FINAL_ONLY)
    g_value_set_boolean(value, g_atomic_int_get(&GST_IDENT_SCOPE(object)->final_only));
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
}

static void gst_ident_scope_class_init(GstIdentScopeClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  element_class->post_message = gst_sysident_post_message;
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  element_class->change_state = change_state;

  g_object_class_install_property(
      object_class, PROP_FINAL_ONLY,
      g_param_spec_boolean("final-only", "Final only",
                           "Draw one frame, at the end of the stream, in place of one per report",
                           FALSE,
                           G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING));
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  GST_DEBUG_CATEGORY_INIT(identscope_debug, "identscope", 0, "Identification scope");
  gst_element_class_set_static_metadata(
      element_class, "Identification scope", "Visualization",
      "Draws the reports of rlsident, jmlsident or rlsecho as video frames", GST_SYSIDENT_AUTHOR);
}

static void gst_ident_scope_init(GstIdentScope *self) {
  self->sinkpad = gst_pad_new_from_static_template(&sink_template, "sink");
  gst_pad_set_chain_function(self->sinkpad, chain);
  gst_pad_set_event_function(self->sinkpad, sink_event);
  GST_PAD_SET_ACCEPT_TEMPLATE(self->sinkpad);
  gst_element_add_pad(GST_ELEMENT(self), self->sinkpad);

  self->srcpad = gst_pad_new_from_static_template(&src_template, "src");
  gst_pad_set_query_function(self->srcpad, src_query);
  gst_element_add_pad(GST_ELEMENT(self), self->srcpad);
}
