/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* csvenc: audio in, one comma-separated row for each frame out.
 *
 *   gst-launch-1.0 filesrc location=probe.wav ! wavparse ! csvenc ! filesink location=probe.csv
 *
 * Doubles read back exactly, and integers are scaled to [-1, 1). The header has the names that came
 * from upstream, or ch0, ch1 and so on. A GAP event becomes rows of NaN. It posts no messages but
 * errors and warnings. */
#include "csvwrite.h"
#include "gstsysidentelement.h"
#include "gstsysidentelements.h"
#include "gstsysidentmodel.h"
#include "gstsysidentnames.h"
#include "gstsysidentsamples.h"

#include <gst/base/gstadapter.h>
#include <math.h>

enum {
  PROP_HEADER = 1,
  BLOCK_SAMPLES = 4 * GST_SYSIDENT_MAX_CHANNELS, /* written at a time, which bounds the memory */
};

GST_DEBUG_CATEGORY_STATIC(csvenc_debug);
#define GST_CAT_DEFAULT csvenc_debug

#define GST_TYPE_CSV_ENC (gst_csv_enc_get_type())
G_DECLARE_FINAL_TYPE(GstCsvEnc, gst_csv_enc, GST, CSV_ENC, GstElement)

struct _GstCsvEnc {
  GstElement parent;
  GstPad *sinkpad;
  GstPad *srcpad;
  gint header;           /* the property; atomic */
  _Atomic guint64 bytes; /* written so far */

  /* Under the stream lock. */
  GstSysidentStream stream; /* no channels before the caps */
  GstSegment segment;
  GstAdapter *pending;    /* less than a frame, between buffers */
  guint written_channels; /* of the table so far; 0 before its first row */
  gboolean segment_sent;
  GstFlowReturn gap_flow; /* kept for the next buffer, since an event cannot return it */
  gdouble values[BLOCK_SAMPLES];
};

G_DEFINE_TYPE(GstCsvEnc, gst_csv_enc, GST_TYPE_ELEMENT)
GST_ELEMENT_REGISTER_DEFINE(csvenc, "csvenc", GST_RANK_NONE, GST_TYPE_CSV_ENC)

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE(
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(GST_SYSIDENT_CAPS));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS("text/csv"));

/* One segment for the whole text, or a file sink would go back and write over it. */
static void send_segment(GstCsvEnc *self) {
  if (self->segment_sent)
    return;
  self->segment_sent = TRUE;
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_BYTES);
  gst_pad_push_event(self->srcpad, gst_event_new_segment(&segment));
}

/* Another number of channels starts another table, after a blank line. */
static GString *begin_text(GstCsvEnc *self) {
  const guint channels = self->stream.channels;
  const guint before = self->written_channels;
  GString *text = g_string_new(before && before != channels ? "\n" : "");
  self->written_channels = channels;
  if (before == channels || !g_atomic_int_get(&self->header))
    return text;
  g_auto(GStrv) given = gst_sysident_names_get(self->sinkpad, channels);
  g_auto(GStrv) names = g_new0(gchar *, channels + 1);
  for (guint i = 0; i < channels; i++)
    names[i] = gst_sysident_channel_name((const gchar *const *)given, i);
  csv_append_header(text, (const char *const *)names);
  return text;
}

static GstFlowReturn push_rows(GstCsvEnc *self, const gdouble *values, gsize frames) {
  GString *text = begin_text(self);
  for (gsize i = 0; i < frames; i++)
    csv_append_row(text, values + i * self->stream.channels, self->stream.channels);
  const gsize size = text->len;
  GstBuffer *buffer = gst_buffer_new_wrapped(g_string_free(text, FALSE), size);
  GST_BUFFER_OFFSET(buffer) = self->bytes;
  self->bytes = GST_BUFFER_OFFSET_END(buffer) = GST_BUFFER_OFFSET(buffer) + size;
  GST_LOG_OBJECT(self, "%" G_GSIZE_FORMAT " rows in %" GST_PTR_FORMAT, frames, buffer);
  send_segment(self);
  return gst_pad_push(self->srcpad, buffer);
}

static GstFlowReturn push_pending_frames(GstCsvEnc *self) {
  const GstSysidentStream *stream = &self->stream;
  GstFlowReturn flow = GST_FLOW_OK;
  while (flow == GST_FLOW_OK && gst_adapter_available(self->pending) >= stream->frame_size) {
    const gsize frames = MIN(gst_adapter_available(self->pending) / stream->frame_size,
                             BLOCK_SAMPLES / stream->channels);
    gconstpointer samples = gst_adapter_map(self->pending, frames * stream->frame_size);
    flow = push_rows(self,
                     gst_sysident_samples_read(stream->format, samples, self->values,
                                               (guint)frames * stream->channels),
                     frames);
    gst_adapter_unmap(self->pending);
    gst_adapter_flush(self->pending, frames * stream->frame_size);
  }
  return flow;
}

static void drop_partial_frame(GstCsvEnc *self) {
  const gsize size = gst_adapter_available(self->pending);
  if (size > 0 && size < self->stream.frame_size)
    GST_ELEMENT_WARNING(
        self, STREAM, FORMAT,
        ("The audio broke off in mid-frame, and %" G_GSIZE_FORMAT " bytes were dropped.", size),
        (NULL));
  gst_adapter_clear(self->pending);
}

static GstFlowReturn gst_csv_enc_chain(GstPad *pad G_GNUC_UNUSED, GstObject *parent,
                                       GstBuffer *buffer) {
  GstCsvEnc *self = GST_CSV_ENC(parent);
  const GstSysidentStream *stream = &self->stream;
  const GstFlowReturn refusal = stream->channels ? self->gap_flow : GST_FLOW_NOT_NEGOTIATED;
  self->gap_flow = GST_FLOW_OK;
  if (refusal != GST_FLOW_OK || gst_buffer_get_size(buffer) == 0) {
    gst_buffer_unref(buffer);
    return refusal;
  }
  /* Only a buffer of whole frames has a time for each of them. */
  if (self->segment.format == GST_FORMAT_TIME && gst_adapter_available(self->pending) == 0 &&
      gst_buffer_get_size(buffer) % stream->frame_size == 0)
    buffer =
        gst_audio_buffer_clip(buffer, &self->segment, (gint)stream->rate, (gint)stream->frame_size);
  if (buffer)
    gst_adapter_push(self->pending, buffer);
  return push_pending_frames(self);
}

/* Rows have no times, so only rows can keep the place of what is missing. */
static void write_gap(GstCsvEnc *self, GstEvent *gap) {
  GstClockTime start, duration, stop;
  gst_event_parse_gap(gap, &start, &duration);
  if (!self->stream.channels || !GST_CLOCK_TIME_IS_VALID(duration) ||
      self->segment.format != GST_FORMAT_TIME ||
      !gst_segment_clip(&self->segment, GST_FORMAT_TIME, start, start + duration, &start, &stop))
    return;
  drop_partial_frame(self);
  for (guint i = 0; i < BLOCK_SAMPLES; i++)
    self->values[i] = NAN;
  guint64 left = gst_util_uint64_scale_round(stop, self->stream.rate, GST_SECOND) -
                 gst_util_uint64_scale_round(start, self->stream.rate, GST_SECOND);
  while (left > 0 && self->gap_flow == GST_FLOW_OK) {
    const gsize frames = MIN(left, BLOCK_SAMPLES / self->stream.channels);
    self->gap_flow = push_rows(self, self->values, frames);
    left -= frames;
  }
}

static gboolean take_caps(GstCsvEnc *self, GstEvent *event) {
  GstCaps *caps;
  gst_event_parse_caps(event, &caps);
  GstSysidentStream stream;
  if (!gst_sysident_stream_from_caps(&stream, caps))
    return FALSE;
  if (stream.format != self->stream.format || stream.channels != self->stream.channels)
    drop_partial_frame(self);
  GST_INFO_OBJECT(self, "%" GST_PTR_FORMAT, caps);
  self->stream = stream;
  g_autoptr(GstCaps) text = gst_static_pad_template_get_caps(&src_template);
  return gst_pad_has_current_caps(self->srcpad) || gst_pad_set_caps(self->srcpad, text);
}

/* A file sink empties its file at a flush, so the text starts again. */
static void start_text_again(GstCsvEnc *self) {
  gst_adapter_clear(self->pending);
  gst_segment_init(&self->segment, GST_FORMAT_TIME);
  self->written_channels = 0;
  self->segment_sent = FALSE;
  self->bytes = 0;
  self->gap_flow = GST_FLOW_OK;
}

static void end_text(GstCsvEnc *self) {
  drop_partial_frame(self);
  if (self->stream.channels && !self->written_channels && g_atomic_int_get(&self->header))
    push_rows(self, NULL, 0);
  if (self->stream.channels)
    send_segment(self);
}

static gboolean gst_csv_enc_sink_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstCsvEnc *self = GST_CSV_ENC(parent);
  gboolean taken = TRUE;
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_CAPS:
    taken = take_caps(self, event);
    break;
  case GST_EVENT_SEGMENT:
    gst_event_copy_segment(event, &self->segment);
    if (self->stream.channels)
      send_segment(self);
    break;
  case GST_EVENT_GAP:
    write_gap(self, event);
    break;
  case GST_EVENT_STREAM_START:
    return gst_pad_event_default(pad, parent, gst_sysident_stream_start_with_group(event));
  case GST_EVENT_FLUSH_STOP:
    start_text_again(self);
    return gst_pad_event_default(pad, parent, event);
  case GST_EVENT_EOS:
    end_text(self);
    return gst_pad_event_default(pad, parent, event);
  default:
    return gst_pad_event_default(pad, parent, event);
  }
  gst_event_unref(event);
  return taken;
}

/* Bytes of text do not map to bytes or times of audio. */
static gboolean gst_csv_enc_src_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstFormat format = GST_FORMAT_TIME;
  if (GST_EVENT_TYPE(event) == GST_EVENT_SEEK)
    gst_event_parse_seek(event, NULL, &format, NULL, NULL, NULL, NULL, NULL);
  if (format != GST_FORMAT_BYTES)
    return gst_pad_event_default(pad, parent, event);
  gst_event_unref(event);
  return FALSE;
}

/* In bytes, only the position is known: rows differ in length. */
static gboolean gst_csv_enc_src_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  if (!gst_sysident_query_is_about_data(query))
    return gst_pad_query_default(pad, parent, query);
  GstFormat format = GST_FORMAT_UNDEFINED;
  if (GST_QUERY_TYPE(query) == GST_QUERY_POSITION)
    gst_query_parse_position(query, &format, NULL);
  if (format == GST_FORMAT_BYTES)
    gst_query_set_position(query, format, (gint64)GST_CSV_ENC(parent)->bytes);
  return format == GST_FORMAT_BYTES;
}

static GstStateChangeReturn gst_csv_enc_change_state(GstElement *element,
                                                     GstStateChange transition) {
  GstCsvEnc *self = GST_CSV_ENC(element);
  const GstStateChangeReturn result =
      GST_ELEMENT_CLASS(gst_csv_enc_parent_class)->change_state(element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY) {
    GST_PAD_STREAM_LOCK(self->sinkpad);
    start_text_again(self);
    self->stream = (GstSysidentStream){0};
    GST_PAD_STREAM_UNLOCK(self->sinkpad);
  }
  return result;
}

static void gst_csv_enc_set_property(GObject *object, guint id G_GNUC_UNUSED, const GValue *value,
                                     GParamSpec *spec G_GNUC_UNUSED) {
  g_atomic_int_set(&GST_CSV_ENC(object)->header, g_value_get_boolean(value));
}

static void gst_csv_enc_get_property(GObject *object, guint id G_GNUC_UNUSED, GValue *value,
                                     GParamSpec *spec G_GNUC_UNUSED) {
  g_value_set_boolean(value, g_atomic_int_get(&GST_CSV_ENC(object)->header));
}

static void gst_csv_enc_finalize(GObject *object) {
  g_object_unref(GST_CSV_ENC(object)->pending);
  G_OBJECT_CLASS(gst_csv_enc_parent_class)->finalize(object);
}

static gboolean gst_csv_enc_sink_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  return gst_sysident_query_is_table(query) || gst_pad_query_default(pad, parent, query);
}

static void gst_csv_enc_class_init(GstCsvEncClass *klass) {
  GST_DEBUG_CATEGORY_INIT(csvenc_debug, "csvenc", 0, "Writing of text tables");
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = gst_csv_enc_set_property;
  object_class->get_property = gst_csv_enc_get_property;
  object_class->finalize = gst_csv_enc_finalize;
  g_object_class_install_property(
      object_class, PROP_HEADER,
      g_param_spec_boolean("header", "Header", "Start with a line of column names", TRUE,
                           G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS |
                               GST_PARAM_MUTABLE_READY));

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  element_class->change_state = gst_csv_enc_change_state;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "CSV encoder", "Codec/Encoder/Audio",
                                        "Writes samples as comma-separated text, without loss",
                                        GST_SYSIDENT_AUTHOR);
}

static void gst_csv_enc_init(GstCsvEnc *self) {
  self->sinkpad = gst_pad_new_from_static_template(&sink_template, "sink");
  gst_pad_set_query_function(self->sinkpad, gst_csv_enc_sink_query);
  gst_pad_set_chain_function(self->sinkpad, gst_csv_enc_chain);
  gst_pad_set_event_function(self->sinkpad, gst_csv_enc_sink_event);
  gst_element_add_pad(GST_ELEMENT(self), self->sinkpad);

  self->srcpad = gst_pad_new_from_static_template(&src_template, "src");
  gst_pad_set_event_function(self->srcpad, gst_csv_enc_src_event);
  gst_pad_set_query_function(self->srcpad, gst_csv_enc_src_query);
  gst_pad_use_fixed_caps(self->srcpad);
  gst_element_add_pad(GST_ELEMENT(self), self->srcpad);

  self->pending = gst_adapter_new();
  start_text_again(self);
}
