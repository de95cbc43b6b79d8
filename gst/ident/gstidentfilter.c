/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstidentfilter.h"

#include "gstidentsettings.h"
#include "gstidentstored.h"
#include "gstsysidentnames.h"
#include "gstsysidentreport.h"

/* An output buffer ends early rather than carry more numbers than this in its reports (200 MB). */
#define MAX_REPORT_VALUES_PER_BUFFER (1 << 23)

#define FORMATS_TAKEN                                                                              \
  "raw interleaved S16, S32, F32 or F64 audio of up to " G_STRINGIFY(                              \
      GST_SYSIDENT_MAX_CHANNELS) " channels"

#define GST_CAT_DEFAULT GST_IDENT_DEBUG(self)

G_DEFINE_ABSTRACT_TYPE(GstIdentFilter, gst_ident_filter, GST_TYPE_IDENT_BASE)

static GstBaseTransformClass *transform_class;

static void fail(GstIdentFilter *self, const GError *error) {
  if (self->flow.failed)
    return;
  gst_ident_post_error(GST_ELEMENT(self), error);
  self->flow.failed = TRUE;
}

static void fail_format(GstIdentFilter *self, const gchar *found, const gchar *cure) {
  g_autoptr(GError) error =
      g_error_new(GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT,
                  "The stream is %s, but this element takes " FORMATS_TAKEN ". %s", found, cure);
  fail(self, error);
}

/* The next frame does not follow the last one. Every stream starts with a discontinuity, so whether
 * the first frame follows a stored model's last is left to the library. */
static void interrupt(GstIdentFilter *self, const gchar *cause) {
  GstIdentFlow *flow = &self->flow;
  g_clear_pointer(&flow->partial, gst_memory_unref);
  flow->unbroken = FALSE;
  if (flow->offset == 0)
    return;
  GST_DEBUG_OBJECT(self, "%s: dropping the history at frame %" G_GUINT64_FORMAT, cause,
                   flow->offset);
  sysident_interrupt(flow->runner.core);
}

static void retune(GstIdentFilter *self) {
  GstIdentFlow *flow = &self->flow;
  guint report_every = 0;
  flow->post_messages = TRUE;
  GST_OBJECT_LOCK(self);
  sysident_tuning tuning = gst_ident_settings_tuning(self->base.given, flow->runner.stream.rate);
  gst_structure_get_uint(self->base.given, "report-every", &report_every);
  gst_structure_get_boolean(self->base.given, "post-messages", &flow->post_messages);
  GST_OBJECT_UNLOCK(self);
  flow->report_interval = gst_ident_runner_report_interval(&flow->runner, report_every);

  tuning.period = gst_sysident_names_get_period(self->base.parent.sinkpad);

  sysident_error refusal;
  const gboolean refused = sysident_tune(flow->runner.core, &tuning, &refusal) != SYSIDENT_OK;
  if (refused && !flow->tuning_refused)
    GST_ELEMENT_WARNING(self, LIBRARY, SETTINGS,
                        ("%s Until then the previous tuning stays.", refusal.message), (NULL));
  flow->tuning_refused = refused;
  GST_LOG_OBJECT(self, "lambda %g, adapt %d, a report every %" G_GUINT64_FORMAT " frames",
                 tuning.lambda, tuning.adapt, flow->report_interval);
}

static void serve_requests(GstIdentFilter *self) {
  const guint requests = g_atomic_int_and(&self->base.requests, 0);
  if (requests & GST_IDENT_RETUNE)
    retune(self);
  if (requests & GST_IDENT_RESET) {
    GST_DEBUG_OBJECT(self, "reset at frame %" G_GUINT64_FORMAT, self->flow.offset);
    sysident_reset(self->flow.runner.core);
  }
  if (requests & GST_IDENT_REFIT)
    sysident_refit(self->flow.runner.core);
}

/* Outputs that a simulation adds to the stream keep their stored names. */
static void name_absent_outputs(GstIdentFilter *self) {
  GstIdentFlow *flow = &self->flow;
  const GstSysidentModel *stored = self->base.stored;
  const guint have = flow->runner.stream.channels, want = gst_ident_runner_channels(&flow->runner);
  flow->names = g_renew(gchar *, flow->names, want + 1);
  for (guint i = 0; have + i < want; i++) {
    const guint parts = stored ? sysident_layout_parts(&stored->layout) : 1;
    const gboolean named = stored && stored->names && i / parts < stored->layout.outputs.count;
    flow->names[have + i] = g_strdup(
        named ? stored->names[parts * stored->layout.outputs.index[i / parts] + i % parts] : "");
  }
  flow->names[want] = NULL;
}

/* Reads the input's channel names, and sends those of the output in their place. */
static void update_names(GstIdentFilter *self) {
  GstIdentFlow *flow = &self->flow;
  flow->names_changed = FALSE;
  retune(self); /* for the sample period */
  g_strfreev(flow->names);
  flow->names = gst_sysident_names_get(self->base.parent.sinkpad, flow->runner.stream.channels);
  if (flow->names)
    name_absent_outputs(self);
  const gchar *const *names = (const gchar *const *)flow->names;
  if (!names)
    return;
  g_autoptr(GError) error = NULL;
  if (self->base.stored &&
      !gst_ident_stored_check_names(self->base.stored, sysident_get_layout(flow->runner.core),
                                    names, &error)) {
    fail(self, error);
    return;
  }
  g_auto(GStrv) output_names = gst_ident_runner_output_names(&flow->runner, names);
  gst_pad_push_event(self->base.parent.srcpad,
                     gst_sysident_names_event_new((const gchar *const *)output_names));
}

/* Ends the stretch that the next report covers. */
static void close_stretch(GstIdentFlow *flow) {
  const GstClockTime end = gst_ident_timeline_now(&flow->timeline, &flow->runner.stream);
  flow->reported_start = flow->unbroken ? MIN(flow->unbroken_start, end) : end;
  flow->reported_end = end;
  flow->reported = TRUE;
  flow->reported_offset = flow->offset;
  flow->unbroken = FALSE;
  gst_ident_runner_take_levels(&flow->runner);
}

static GstStructure *make_report(GstIdentFilter *self, gboolean last) {
  GstIdentFlow *flow = &self->flow;
  GstStructure *report =
      gst_sysident_report_new(GST_ELEMENT(self), flow->offset, &self->base.parent.segment,
                              flow->reported_start, flow->reported_end - flow->reported_start);
  gst_ident_runner_describe(&flow->runner, report, (const gchar *const *)flow->names, last);
  GST_LOG_OBJECT(self, "%s report at frame %" G_GUINT64_FORMAT, last ? "last" : "a", flow->offset);
  return report;
}

static GstStructure *take_report(GstIdentFilter *self, gboolean last) {
  close_stretch(&self->flow);
  return make_report(self, last);
}

static void send_last_report(GstIdentFilter *self) {
  GstIdentFlow *flow = &self->flow;
  GstPad *srcpad = self->base.parent.srcpad;
  if (!flow->runner.core || flow->failed)
    return;
  if (flow->reported && flow->reported_offset == flow->offset) {
    if (gst_ident_runner_can_resume(&flow->runner))
      gst_sysident_report_send_amended(GST_ELEMENT(self), make_report(self, TRUE), srcpad,
                                       flow->post_messages && gst_ident_runner_lags(&flow->runner));
    return;
  }
  serve_requests(self);
  if (flow->names_changed)
    update_names(self);
  if (!flow->failed)
    gst_sysident_report_send_last(GST_ELEMENT(self), take_report(self, TRUE), srcpad,
                                  flow->post_messages);
}

static void finish(GstIdentFilter *self) {
  g_autoptr(GError) error = NULL;
  if (self->flow.runner.core &&
      g_atomic_int_and(&self->base.requests, ~GST_IDENT_REFIT) & GST_IDENT_REFIT)
    sysident_refit(self->flow.runner.core);
  send_last_report(self);
  if (self->flow.runner.core && !gst_ident_runner_check(&self->flow.runner, &error))
    fail(self, error);
}

static guint64 frames_to_report(const GstIdentFlow *flow) {
  const guint64 done = flow->offset - flow->reported_offset;
  return done < flow->report_interval ? flow->report_interval - done : 1;
}

/* Processes `count` frames into `out`, the memory of `buffer`, and stops for each report. */
static void process(GstIdentFilter *self, const guint8 *in, guint8 *out, gsize count,
                    GstBuffer *buffer) {
  GstIdentFlow *flow = &self->flow;
  const GstSysidentStream *stream = &flow->runner.stream;
  for (gsize done = 0, part = 0; done < count; done += part) {
    serve_requests(self);
    if (!flow->unbroken)
      flow->unbroken_start = gst_ident_timeline_now(&flow->timeline, stream);
    flow->unbroken = TRUE;
    const guint64 due = frames_to_report(flow);
    part = MIN(count - done, due);
    gst_ident_runner_process(&flow->runner, in ? in + done * stream->frame_size : NULL,
                             out + done * flow->runner.width * stream->sample_size, part);
    flow->offset += part;
    flow->timeline.frames += part;
    if (part == due)
      gst_sysident_report_send(GST_ELEMENT(self), take_report(self, FALSE), buffer,
                               flow->post_messages);
  }
}

static gboolean upstream_is_live(GstIdentFilter *self) {
  g_autoptr(GstQuery) query = gst_query_new_latency();
  gboolean live = FALSE;
  if (gst_pad_peer_query(self->base.parent.sinkpad, query))
    gst_query_parse_latency(query, &live, NULL, NULL);
  return live;
}

static void check_load(GstIdentFilter *self, gint64 busy_microseconds, gsize frames) {
  GstIdentFlow *flow = &self->flow;
  const guint rate = flow->runner.stream.rate;
  const gdouble load = gst_ident_load_add(&flow->meter, (gdouble)busy_microseconds / G_USEC_PER_SEC,
                                          (gdouble)frames / rate);
  if (load <= 1 || flow->warned_of_load || !upstream_is_live(self))
    return;
  flow->warned_of_load = TRUE;
  GST_ELEMENT_WARNING(
      self, CORE, CLOCK,
      ("Falling behind real time: %u regressors at %u Hz, with a report every %" G_GUINT64_FORMAT
       " frames, take %.0f%% of the time there is. Lower taps or the rate, or report less often.",
       sysident_layout_regressors(sysident_get_layout(flow->runner.core)), rate,
       flow->report_interval, 100 * load),
      (NULL));
}

static void follow_time(GstIdentFilter *self, GstBuffer *buffer) {
  GstIdentFlow *flow = &self->flow;
  const GstSegment *segment = &self->base.parent.segment;
  const gboolean timed = segment->format == GST_FORMAT_TIME;
  if (GST_BUFFER_IS_DISCONT(buffer))
    interrupt(self, "a discontinuity");
  /* The timestamp of a buffer that starts in mid-frame could mean either frame. */
  if (GST_BUFFER_PTS_IS_VALID(buffer) && !flow->partial) {
    if (gst_ident_timeline_anchor(&flow->timeline, &flow->runner.stream, GST_BUFFER_PTS(buffer)))
      interrupt(self, "a jump of the timestamps");
  } else if (!flow->timeline.anchored) {
    gst_ident_timeline_anchor(&flow->timeline, &flow->runner.stream, timed ? segment->start : 0);
  }

  if (!gst_object_has_active_control_bindings(GST_OBJECT(self)))
    return;
  GstClockTime time = gst_ident_timeline_now(&flow->timeline, &flow->runner.stream);
  if (timed)
    time = gst_segment_to_stream_time(segment, GST_FORMAT_TIME, time);
  if (GST_CLOCK_TIME_IS_VALID(time))
    gst_object_sync_values(GST_OBJECT(self), time);
}

static GstFlowReturn submit_input_buffer(GstBaseTransform *transform, gboolean is_discont,
                                         GstBuffer *buffer) {
  GstIdentFilter *self = GST_IDENT_FILTER(transform);
  GstIdentFlow *flow = &self->flow;
  if (!flow->runner.core)
    fail_format(self, "bytes of no stated format",
                "Put wavparse, csvparse, rawaudioparse or decodebin before it.");
  else if (flow->names_changed && !flow->failed)
    update_names(self);
  if (flow->failed) {
    gst_buffer_unref(buffer);
    return GST_SYSIDENT_FLOW_AFTER_ERROR;
  }

  follow_time(self, buffer);
  flow->consumed = 0;
  flow->recut = flow->partial != NULL;
  if (flow->partial) {
    buffer = gst_buffer_make_writable(buffer);
    gst_buffer_prepend_memory(buffer, g_steal_pointer(&flow->partial));
  }
  gst_clear_buffer(&transform->queued_buf); /* left over if downstream refused a part of it */
  return transform_class->submit_input_buffer(transform, is_discont, buffer);
}

/* Gives `out` the flags, times and metas of the `count` frames of `in` that come next. */
static void stamp(GstIdentFilter *self, GstBuffer *in, GstBuffer *out, gsize count) {
  const GstIdentFlow *flow = &self->flow;
  const GstSysidentStream *stream = &flow->runner.stream;
  transform_class->copy_metadata(&self->base.parent, in, out);
  const gboolean as_it_came = !flow->recut && count * stream->frame_size == gst_buffer_get_size(in);
  if (as_it_came && GST_BUFFER_PTS_IS_VALID(in) && GST_BUFFER_DURATION_IS_VALID(in))
    return;

  GstIdentTimeline end = flow->timeline;
  end.frames += count;
  GST_BUFFER_PTS(out) = gst_ident_timeline_now(&flow->timeline, stream);
  GST_BUFFER_DURATION(out) = gst_ident_timeline_now(&end, stream) - GST_BUFFER_PTS(out);
  GST_BUFFER_DTS(out) = GST_CLOCK_TIME_NONE;
  GST_BUFFER_OFFSET(out) = GST_BUFFER_OFFSET_END(out) = GST_BUFFER_OFFSET_NONE;
  if (flow->consumed > 0)
    GST_BUFFER_FLAG_UNSET(out, GST_BUFFER_FLAG_DISCONT | GST_BUFFER_FLAG_RESYNC);
}

static gboolean is_silence(const guint8 *bytes, gsize size) {
  for (gsize i = 0; i < size; i++)
    if (bytes[i])
      return FALSE;
  return TRUE;
}

/* The output for `count` frames of `in`, which start at `samples`. NULL if memory is short. */
static GstBuffer *make_output(GstIdentFilter *self, GstBuffer *in, const guint8 *samples,
                              gsize count) {
  const GstIdentRunner *runner = &self->flow.runner;
  const gsize size = count * runner->width * runner->stream.sample_size;
  GstBuffer *out = gst_buffer_new_allocate(NULL, size, NULL);
  GstMapInfo map;
  if (!out || !gst_buffer_map(out, &map, GST_MAP_WRITE)) {
    gst_clear_buffer(&out);
    return NULL;
  }
  stamp(self, in, out, count);
  const gint64 began = g_get_monotonic_time();
  /* A gap's silence stands for frames that were never measured. */
  process(self, GST_BUFFER_FLAG_IS_SET(in, GST_BUFFER_FLAG_GAP) ? NULL : samples, map.data, count,
          out);
  check_load(self, g_get_monotonic_time() - began, count);
  if (GST_BUFFER_FLAG_IS_SET(out, GST_BUFFER_FLAG_GAP) && !is_silence(map.data, size))
    GST_BUFFER_FLAG_UNSET(out, GST_BUFFER_FLAG_GAP);
  gst_buffer_unmap(out, &map);
  return out;
}

static gsize frames_for_one_buffer(GstIdentFilter *self, gsize available) {
  const GstIdentFlow *flow = &self->flow;
  serve_requests(self);
  const guint64 more_reports = MAX_REPORT_VALUES_PER_BUFFER / flow->runner.report_values;
  return MIN(available, frames_to_report(flow) + more_reports * flow->report_interval);
}

static GstFlowReturn fail_memory(GstIdentFilter *self) {
  GST_ELEMENT_ERROR(self, RESOURCE, FAILED, ("Could not get at a buffer's memory."), (NULL));
  return GST_FLOW_ERROR;
}

static GstFlowReturn generate_output(GstBaseTransform *transform, GstBuffer **out) {
  GstIdentFilter *self = GST_IDENT_FILTER(transform);
  GstIdentFlow *flow = &self->flow;
  GstBuffer *in = transform->queued_buf;
  GstMapInfo map;
  *out = NULL;
  if (!in)
    return GST_FLOW_OK;
  if (!gst_buffer_map(in, &map, GST_MAP_READ))
    return fail_memory(self);

  const gsize frame_size = flow->runner.stream.frame_size;
  const gsize frames = map.size / frame_size;
  const gsize spare = map.size % frame_size;
  const gsize count = frames_for_one_buffer(self, frames - flow->consumed);
  const gboolean has_output = count > 0 || spare == 0;
  if (has_output)
    *out = make_output(self, in, count ? map.data + flow->consumed * frame_size : NULL, count);
  flow->consumed += count;
  if (flow->consumed == frames && spare > 0) {
    gpointer bytes = g_memdup2(map.data + map.size - spare, spare);
    flow->partial = gst_memory_new_wrapped(0, bytes, spare, 0, spare, bytes, g_free);
  }
  gst_buffer_unmap(in, &map);
  if (flow->consumed == frames)
    gst_clear_buffer(&transform->queued_buf);
  return has_output && !*out ? fail_memory(self) : GST_FLOW_OK;
}

static void take_caps(GstIdentFilter *self, GstEvent *event) {
  GstIdentFlow *flow = &self->flow;
  GstCaps *caps = NULL;
  GstSysidentStream stream;
  gst_event_parse_caps(event, &caps);
  gst_sysident_stream_from_caps(&stream, caps); /* screen_caps() has checked them */

  const GstSysidentStream before = flow->runner.stream;
  if (flow->timeline.anchored)
    gst_ident_timeline_anchor(&flow->timeline, &before,
                              gst_ident_timeline_now(&flow->timeline, &before));
  if (stream.rate != before.rate || stream.channels != before.channels ||
      (flow->partial && stream.format != before.format))
    interrupt(self, "new caps");
  flow->names_changed = TRUE;

  g_autoptr(GError) error = NULL;
  if (!gst_ident_base_configure(&self->base, &flow->runner, &stream, &error))
    fail(self, error);
  else
    GST_INFO_OBJECT(self, "%u regressors for %" GST_PTR_FORMAT,
                    sysident_layout_regressors(sysident_get_layout(flow->runner.core)), caps);
}

static void skip_gap(GstIdentFilter *self, GstEvent *event) {
  GstIdentFlow *flow = &self->flow;
  GstClockTime start = 0;
  GstClockTime duration = 0;
  gst_event_parse_gap(event, &start, &duration);
  if (duration == 0 || !flow->runner.core)
    return;
  interrupt(self, "a gap");
  gst_ident_timeline_anchor(&flow->timeline, &flow->runner.stream,
                            GST_CLOCK_TIME_IS_VALID(duration) ? start + duration : start);
}

/* Acts on a serialized event. FALSE if it ends here. */
static gboolean take_event(GstIdentFilter *self, GstEvent *event) {
  GstIdentFlow *flow = &self->flow;
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP) {
    interrupt(self, "a flush");
    flow->timeline = (GstIdentTimeline){0};
    return TRUE;
  }
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) {
    finish(self);
    return TRUE;
  }
  if (flow->failed || gst_sysident_event_is_last_report(event))
    return FALSE;
  if (gst_sysident_event_is_names(event)) {
    flow->names_changed = TRUE;
    return FALSE;
  }
  if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS)
    take_caps(self, event);
  else if (GST_EVENT_TYPE(event) == GST_EVENT_GAP)
    skip_gap(self, event);
  return !flow->failed;
}

static gboolean sink_event(GstBaseTransform *transform, GstEvent *event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START)
    event = gst_sysident_stream_start_with_group(event);
  if (!GST_EVENT_IS_SERIALIZED(event) || take_event(GST_IDENT_FILTER(transform), event))
    return transform_class->sink_event(transform, event);
  gst_event_unref(event);
  return TRUE;
}

static gboolean answer_query(GstBaseTransform *transform, GstPadDirection direction,
                             GstQuery *query) {
  if (direction == GST_PAD_SRC && gst_sysident_query_is_about_data(query))
    return gst_sysident_query_data(transform->srcpad, query);
  /* An allocation query would make the parent class negotiate with caps that were refused. */
  if (direction == GST_PAD_SINK && GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION &&
      GST_IDENT_FILTER(transform)->flow.failed)
    return FALSE;
  return transform_class->query(transform, direction, query);
}

/* The pad refuses foreign caps before the element hears of them, and all that the user would get is
 * "not-negotiated". A probe sees them first. */
static GstPadProbeReturn screen_caps(GstPad *pad, GstPadProbeInfo *info, gpointer self) {
  GstEvent *event = GST_PAD_PROBE_INFO_EVENT(info);
  if (GST_EVENT_TYPE(event) != GST_EVENT_CAPS)
    return GST_PAD_PROBE_OK;
  GstCaps *caps = NULL;
  gst_event_parse_caps(event, &caps);
  g_autoptr(GstCaps) taken = gst_pad_get_pad_template_caps(pad);
  if (gst_caps_is_subset(caps, taken))
    return GST_PAD_PROBE_OK;

  g_autoptr(GstCaps) shown = gst_caps_copy(caps);
  GstStructure *fields = gst_caps_get_structure(shown, 0);
  gst_structure_remove_fields(fields, "streamheader", "codec_data", NULL);
  g_autofree gchar *found = gst_caps_to_string(shown);
  fail_format(self, found,
              gst_structure_has_name(fields, "audio/x-raw")
                  ? "Put audioconvert before it."
                  : "Put it before the encoder, or after \"decodebin ! audioconvert\".");
  return GST_PAD_PROBE_DROP;
}

static gboolean stop(GstBaseTransform *transform) {
  GstIdentFlow *flow = &GST_IDENT_FILTER(transform)->flow;
  gst_ident_runner_clear(&flow->runner);
  g_clear_pointer(&flow->partial, gst_memory_unref);
  g_strfreev(flow->names);
  *flow = (GstIdentFlow){0};
  return transform_class->stop(transform);
}

static void gst_ident_filter_class_init(GstIdentFilterClass *klass) {
  transform_class = gst_ident_filter_parent_class;
  klass->parent.sink_event = sink_event;
  klass->parent.query = answer_query;
  klass->parent.submit_input_buffer = submit_input_buffer;
  klass->parent.generate_output = generate_output;
  klass->parent.stop = stop;
  gst_type_mark_as_plugin_api(GST_TYPE_IDENT_FILTER, 0);
}

static void gst_ident_filter_init(GstIdentFilter *self) {
  gst_pad_add_probe(self->base.parent.sinkpad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, screen_caps,
                    self, NULL);
}
