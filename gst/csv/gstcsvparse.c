/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* csvparse: a text table in, one F64 channel for each chosen column out.
 *
 *   gst-launch-1.0 filesrc location=log.csv ! csvparse columns=u,y ! rlsident ! identlog ! fakesink
 *
 * Row k has the time k / rate. The column names go downstream in an event. It posts no messages
 * but errors and warnings, each of which names a line. docs/csv.md says what is read. */
#include "csvreader.h"
#include "gstcsvparseproperties.h"
#include "gstsysidentelement.h"
#include "gstsysidentelements.h"
#include "gstsysidentnames.h"
#include "gstsysidentsamples.h"

GST_DEBUG_CATEGORY_STATIC(csvparse_debug);
#define GST_CAT_DEFAULT csvparse_debug

#define GST_TYPE_CSV_PARSE (gst_csv_parse_get_type())
G_DECLARE_FINAL_TYPE(GstCsvParse, gst_csv_parse, GST, CSV_PARSE, GstElement)

struct _GstCsvParse {
  GstElement parent;
  GstPad *sinkpad;
  GstPad *srcpad;
  _Atomic GstClockTime position; /* stream time of the end of the last buffer */

  /* Under the object lock. */
  GstStructure *settings;
  GstEvent *seek; /* sent upstream, and waiting for its segment */

  /* Under the stream lock. */
  GstStructure *active; /* `settings` as they were at the first byte; NULL before */
  CsvOptions options;
  guint rate;
  CsvReader *reader;  /* NULL between files */
  GstFlowReturn flow; /* why the reader stopped */
  gboolean flushed;   /* and no segment has come since */
  GstSegment segment;
  guint32 seqnum;
  gboolean segment_due;
  gboolean discont;
  guint channels;
  guint64 frames; /* read so far, sent or not */
};

G_DEFINE_TYPE(GstCsvParse, gst_csv_parse, GST_TYPE_ELEMENT)
GST_ELEMENT_REGISTER_DEFINE(csvparse, "csvparse", GST_RANK_NONE, GST_TYPE_CSV_PARSE)

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS,
                            GST_STATIC_CAPS("audio/x-raw, format = (string) " GST_AUDIO_NE(
                                F64) ", layout = (string) interleaved, rate = (int) [ 1, MAX ], "
                                     "channels = (int) [ 1, MAX ]"));

static GstClockTime time_of(const GstCsvParse *self, guint64 frame) {
  return gst_util_uint64_scale_round(frame, GST_SECOND, self->rate);
}

static guint64 frame_at(const GstCsvParse *self, GstClockTime time) {
  if (!GST_CLOCK_TIME_IS_VALID(time))
    return G_MAXUINT64;
  const guint64 frame = gst_util_uint64_scale(time, self->rate, GST_SECOND);
  return frame + (time_of(self, frame) < time);
}

static void push_due_segment(GstCsvParse *self) {
  if (!self->segment_due)
    return;
  self->segment_due = FALSE;
  GstEvent *event = gst_event_new_segment(&self->segment);
  if (self->seqnum != GST_SEQNUM_INVALID)
    gst_event_set_seqnum(event, self->seqnum);
  gst_pad_push_event(self->srcpad, event);
}

static void on_format(const CsvFormat *format, gpointer user_data) {
  GstCsvParse *self = user_data;
  self->channels = format->channels;
  g_autoptr(GstCaps) caps = gst_sysident_caps_new(GST_AUDIO_FORMAT_F64, self->rate, self->channels);
  if (self->segment_due) /* and not when only the period has changed */
    gst_pad_push_event(self->srcpad, gst_event_new_caps(caps));
  push_due_segment(self);
  GstEvent *names = gst_sysident_names_event_new(format->names);
  if (format->time_column)
    gst_sysident_names_event_set_time(names, format->time_column, format->time_is_seconds,
                                      format->period);
  GST_INFO_OBJECT(self, "%u channels: %" GST_PTR_FORMAT, self->channels, names);
  gst_pad_push_event(self->srcpad, names);
}

/* Negotiation also fails while a pad downstream stops, which is no fault of the format. */
static gboolean caps_are_refused(GstCsvParse *self) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(self->srcpad);
  return caps && !gst_pad_peer_query_accept_caps(self->srcpad, caps);
}

static GstFlowReturn push_frames(GstCsvParse *self, const double *values, guint64 first,
                                 guint64 end) {
  GstBuffer *buffer =
      gst_buffer_new_memdup(values, (end - first) * self->channels * sizeof *values);
  self->segment.position = time_of(self, end);
  GST_BUFFER_PTS(buffer) = time_of(self, first);
  GST_BUFFER_DURATION(buffer) = self->segment.position - GST_BUFFER_PTS(buffer);
  GST_BUFFER_OFFSET(buffer) = first;
  GST_BUFFER_OFFSET_END(buffer) = end;
  if (self->discont)
    GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);
  self->discont = FALSE;
  self->position = self->segment.position;
  GST_LOG_OBJECT(self, "%" GST_PTR_FORMAT, buffer);
  const GstFlowReturn flow = gst_pad_push(self->srcpad, buffer);
  if (flow != GST_FLOW_NOT_NEGOTIATED || !caps_are_refused(self))
    return flow;
  GST_ELEMENT_ERROR(self, CORE, NEGOTIATION,
                    ("The next element does not take %u channels of F64 at %u Hz. Pick other "
                     "columns, set rate, or add audioconvert.",
                     self->channels, self->rate),
                    (NULL));
  return GST_SYSIDENT_FLOW_AFTER_ERROR;
}

static gboolean on_frames(const double *values, gsize count, gboolean discont, gpointer user_data) {
  GstCsvParse *self = user_data;
  self->discont |= discont;
  const guint64 stop = frame_at(self, self->segment.stop);
  const guint64 first = MAX(self->frames, frame_at(self, self->segment.start));
  const guint64 end = MIN(self->frames + count, stop);
  if (first < end)
    self->flow = push_frames(self, values + (first - self->frames) * self->channels, first, end);
  self->frames += count;
  if (self->flow == GST_FLOW_OK && self->frames >= stop)
    self->flow = GST_FLOW_EOS;
  return self->flow == GST_FLOW_OK;
}

static void on_warning(const char *message, gpointer user_data) {
  GST_ELEMENT_WARNING(user_data, STREAM, DECODE, ("%s", message), (NULL));
}

/* The reader has stopped, or could not start. Takes `error`, which may be NULL. */
static void stop_reading(GstCsvParse *self, GError *error) {
  g_clear_pointer(&self->reader, csv_reader_free);
  if (self->flow == GST_FLOW_OK)
    self->flow = GST_FLOW_EOS;
  if (!error)
    return;
  if (error->code == CSV_ERROR_OPTION)
    GST_ELEMENT_ERROR(self, LIBRARY, SETTINGS, ("%s", error->message), (NULL));
  else
    GST_ELEMENT_ERROR(self, STREAM, DECODE, ("%s", error->message), (NULL));
  self->flow = GST_SYSIDENT_FLOW_AFTER_ERROR;
  g_error_free(error);
}

/* Whether there is a reader to feed. */
static gboolean start_reading(GstCsvParse *self) {
  if (self->reader || self->flow != GST_FLOW_OK)
    return self->reader != NULL;
  if (!self->active) {
    GST_OBJECT_LOCK(self);
    self->active = gst_structure_copy(self->settings);
    gst_structure_get_uint(self->active, "rate", &self->rate);
    GST_OBJECT_UNLOCK(self);
    GST_DEBUG_OBJECT(self, "%" GST_PTR_FORMAT, self->active);
    self->options = gst_csv_settings_options(self->active);
  }
  GError *error = NULL;
  const CsvSink sink = {on_format, on_frames, on_warning, self};
  self->reader = csv_reader_new(&self->options, &sink, &error);
  if (!self->reader)
    stop_reading(self, error);
  return self->reader != NULL;
}

static void finish_reading(GstCsvParse *self) {
  GError *error = NULL;
  if (self->reader) {
    csv_reader_finish(self->reader, &error);
    stop_reading(self, error);
  }
}

static void rewind_reading(GstCsvParse *self) {
  g_clear_pointer(&self->reader, csv_reader_free);
  self->flow = GST_FLOW_OK;
  self->frames = 0;
  self->segment_due = TRUE;
  self->discont = TRUE;
}

static GstFlowReturn gst_csv_parse_chain(GstPad *pad G_GNUC_UNUSED, GstObject *parent,
                                         GstBuffer *buffer) {
  GstCsvParse *self = GST_CSV_PARSE(parent);
  GstMapInfo map;
  GError *error = NULL;
  if (gst_buffer_map(buffer, &map, GST_MAP_READ)) {
    if (start_reading(self) && !csv_reader_feed(self->reader, (char *)map.data, map.size, &error))
      stop_reading(self, error);
    gst_buffer_unmap(buffer, &map);
  } else {
    stop_reading(self, g_error_new(CSV_ERROR, CSV_ERROR_TEXT, "An input buffer cannot be read."));
  }
  gst_buffer_unref(buffer);
  return self->flow;
}

static void apply_seek(GstCsvParse *self, GstEvent *seek) {
  gdouble rate;
  GstSeekFlags flags;
  GstSeekType start_type, stop_type;
  gint64 start, stop;
  gst_event_parse_seek(seek, &rate, NULL, &flags, &start_type, &start, &stop_type, &stop);
  gst_segment_do_seek(&self->segment, rate, GST_FORMAT_TIME, flags, start_type, (guint64)start,
                      stop_type, (guint64)stop, NULL);
}

/* Only a seek or a flush starts the text again. Other segments just go on with it. */
static void take_segment(GstCsvParse *self, GstEvent *event) {
  g_autoptr(GstEvent) seek = NULL;
  GST_OBJECT_LOCK(self);
  if (self->seek && gst_event_get_seqnum(self->seek) == gst_event_get_seqnum(event))
    seek = g_steal_pointer(&self->seek);
  GST_OBJECT_UNLOCK(self);

  const GstSegment *bytes;
  gst_event_parse_segment(event, &bytes);
  if (seek) {
    apply_seek(self, seek);
    rewind_reading(self);
  } else if (self->flushed && bytes->format == GST_FORMAT_BYTES && bytes->start > 0) {
    stop_reading(self, g_error_new_literal(CSV_ERROR, CSV_ERROR_TEXT,
                                           "The input jumped to the middle of the text, where "
                                           "rows cannot be numbered. Seek in time, not in bytes."));
  } else if (self->flushed) {
    gst_segment_init(&self->segment, GST_FORMAT_TIME);
  }
  self->flushed = FALSE;
  self->seqnum = gst_event_get_seqnum(event);
}

static gboolean gst_csv_parse_sink_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstCsvParse *self = GST_CSV_PARSE(parent);
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_SEGMENT:
    take_segment(self, event);
    G_GNUC_FALLTHROUGH;
  case GST_EVENT_CAPS:
  case GST_EVENT_GAP: /* a pause in the text is no pause in the rows */
    gst_event_unref(event);
    return TRUE;
  case GST_EVENT_FLUSH_STOP:
    rewind_reading(self);
    self->flushed = TRUE;
    break;
  case GST_EVENT_STREAM_START: /* another file, with its own header; time goes on */
    finish_reading(self);
    if (self->flow == GST_FLOW_EOS)
      self->flow = GST_FLOW_OK;
    self->segment_due = TRUE;
    event = gst_sysident_stream_start_with_group(event);
    break;
  case GST_EVENT_EOS:
    /* An input without a byte is an error, unless a flush took them. */
    if (!self->active)
      start_reading(self);
    finish_reading(self);
    if (gst_pad_has_current_caps(self->srcpad))
      push_due_segment(self);
    break;
  case GST_EVENT_SEGMENT_DONE: {
    finish_reading(self);
    GstEvent *done = gst_event_new_segment_done(GST_FORMAT_TIME, (gint64)self->segment.position);
    gst_event_set_seqnum(done, gst_event_get_seqnum(event));
    gst_event_unref(event);
    return gst_pad_push_event(self->srcpad, done);
  }
  default:
    break;
  }
  return gst_pad_event_default(pad, parent, event);
}

/* Rows have no index, so a seek reads from the first byte again and drops the earlier rows. */
static gboolean gst_csv_parse_src_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  if (GST_EVENT_TYPE(event) != GST_EVENT_SEEK)
    return gst_pad_event_default(pad, parent, event);
  GstCsvParse *self = GST_CSV_PARSE(parent);
  g_autoptr(GstEvent) seek = event;
  gdouble rate;
  GstFormat format;
  GstSeekFlags flags;
  GstSeekType start_type, stop_type;
  gint64 start, stop;
  gst_event_parse_seek(seek, &rate, &format, &flags, &start_type, &start, &stop_type, &stop);
  if (format != GST_FORMAT_TIME || rate <= 0 || start_type != GST_SEEK_TYPE_SET ||
      stop_type == GST_SEEK_TYPE_END)
    return FALSE;

  GstEvent *to_start =
      gst_event_new_seek(1, GST_FORMAT_BYTES, flags & (GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_SEGMENT),
                         GST_SEEK_TYPE_SET, 0, GST_SEEK_TYPE_SET, -1);
  gst_event_set_seqnum(to_start, gst_event_get_seqnum(seek));
  GST_OBJECT_LOCK(self);
  gst_event_replace(&self->seek, seek);
  GST_OBJECT_UNLOCK(self);
  return gst_pad_push_event(self->sinkpad, to_start);
}

static gboolean gst_csv_parse_src_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  GstCsvParse *self = GST_CSV_PARSE(parent);
  GstFormat format;
  gboolean seekable = FALSE;
  if (gst_sysident_query_is_about_data(query))
    return gst_sysident_query_data(pad, query);
  switch (GST_QUERY_TYPE(query)) {
  case GST_QUERY_SEGMENT:
  case GST_QUERY_DURATION: /* unknown until the last row */
    return FALSE;
  case GST_QUERY_POSITION:
    gst_query_parse_position(query, &format, NULL);
    if (format == GST_FORMAT_TIME)
      gst_query_set_position(query, format, (gint64)self->position);
    return format == GST_FORMAT_TIME;
  case GST_QUERY_SEEKING:
    gst_query_parse_seeking(query, &format, NULL, NULL, NULL);
    gst_query_set_seeking(query, GST_FORMAT_BYTES, FALSE, 0, -1); /* to ask upstream */
    if (format == GST_FORMAT_TIME && gst_pad_peer_query(self->sinkpad, query))
      gst_query_parse_seeking(query, NULL, &seekable, NULL, NULL);
    gst_query_set_seeking(query, format, seekable, 0, -1);
    return TRUE;
  default:
    return gst_sysident_query_is_table(query) || gst_pad_query_default(pad, parent, query);
  }
}

static void reset(GstCsvParse *self) {
  rewind_reading(self);
  gst_clear_structure(&self->active);
  gst_segment_init(&self->segment, GST_FORMAT_TIME);
  self->seqnum = GST_SEQNUM_INVALID;
  self->flushed = FALSE;
  GST_OBJECT_LOCK(self);
  gst_clear_event(&self->seek);
  GST_OBJECT_UNLOCK(self);
  self->position = 0;
}

static GstStateChangeReturn gst_csv_parse_change_state(GstElement *element,
                                                       GstStateChange transition) {
  GstCsvParse *self = GST_CSV_PARSE(element);
  const GstStateChangeReturn result =
      GST_ELEMENT_CLASS(gst_csv_parse_parent_class)->change_state(element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY) {
    GST_PAD_STREAM_LOCK(self->sinkpad);
    reset(self);
    GST_PAD_STREAM_UNLOCK(self->sinkpad);
  }
  return result;
}

static void gst_csv_parse_set_property(GObject *object, guint id G_GNUC_UNUSED, const GValue *value,
                                       GParamSpec *spec) {
  GST_OBJECT_LOCK(object);
  gst_structure_set_value(GST_CSV_PARSE(object)->settings, spec->name, value);
  GST_OBJECT_UNLOCK(object);
}

static void gst_csv_parse_get_property(GObject *object, guint id G_GNUC_UNUSED, GValue *value,
                                       GParamSpec *spec) {
  GST_OBJECT_LOCK(object);
  g_value_copy(gst_structure_get_value(GST_CSV_PARSE(object)->settings, spec->name), value);
  GST_OBJECT_UNLOCK(object);
}

static void gst_csv_parse_finalize(GObject *object) {
  GstCsvParse *self = GST_CSV_PARSE(object);
  reset(self);
  gst_structure_free(self->settings);
  G_OBJECT_CLASS(gst_csv_parse_parent_class)->finalize(object);
}

static void gst_csv_parse_class_init(GstCsvParseClass *klass) {
  GST_DEBUG_CATEGORY_INIT(csvparse_debug, "csvparse", 0, "Reading of text tables");
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = gst_csv_parse_set_property;
  object_class->get_property = gst_csv_parse_get_property;
  object_class->finalize = gst_csv_parse_finalize;
  gst_csv_settings_install(object_class);

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  element_class->post_message = gst_sysident_post_message;
  element_class->change_state = gst_csv_parse_change_state;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(
      element_class, "CSV parser", "Codec/Decoder/Audio",
      "Reads a text table from a logger, an oscilloscope or a spreadsheet as samples",
      GST_SYSIDENT_AUTHOR);
}

static void gst_csv_parse_init(GstCsvParse *self) {
  self->sinkpad = gst_pad_new_from_static_template(&sink_template, "sink");
  gst_pad_set_chain_function(self->sinkpad, gst_csv_parse_chain);
  gst_pad_set_event_function(self->sinkpad, gst_csv_parse_sink_event);
  gst_element_add_pad(GST_ELEMENT(self), self->sinkpad);

  self->srcpad = gst_pad_new_from_static_template(&src_template, "src");
  gst_pad_set_event_function(self->srcpad, gst_csv_parse_src_event);
  gst_pad_set_query_function(self->srcpad, gst_csv_parse_src_query);
  gst_pad_use_fixed_caps(self->srcpad);
  gst_element_add_pad(GST_ELEMENT(self), self->srcpad);
  self->settings = gst_structure_new_empty("settings");
  reset(self);
}
