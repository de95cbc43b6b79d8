/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "streams.h"

#include <glib/gstdio.h>

#define BUS_KEY "test-bus"

static void collect(Posted *posted, GstMessage *message) {
  g_autoptr(GError) error = NULL;
  switch (GST_MESSAGE_TYPE(message)) {
  case GST_MESSAGE_ELEMENT:
    g_ptr_array_add(posted->reports, gst_structure_copy(gst_message_get_structure(message)));
    break;
  case GST_MESSAGE_ERROR:
    gst_message_parse_error(message, &error, NULL);
    g_ptr_array_add(posted->errors, g_strdup(error->message));
    break;
  case GST_MESSAGE_WARNING:
    gst_message_parse_warning(message, &error, NULL);
    g_ptr_array_add(posted->warnings, g_strdup(error->message));
    break;
  default:
    break;
  }
  gst_message_unref(message);
}

static Posted *posted_new(void) {
  Posted *posted = g_new(Posted, 1);
  posted->reports = g_ptr_array_new_with_free_func((GDestroyNotify)gst_structure_free);
  posted->errors = g_ptr_array_new_with_free_func(g_free);
  posted->warnings = g_ptr_array_new_with_free_func(g_free);
  return posted;
}

static Posted *drain(Posted *posted, GstBus *bus) {
  for (GstMessage *message = NULL; (message = gst_bus_pop(bus));)
    collect(posted, message);
  return posted;
}

void posted_free(Posted *posted) {
  g_ptr_array_unref(posted->reports);
  g_ptr_array_unref(posted->errors);
  g_ptr_array_unref(posted->warnings);
  g_free(posted);
}

static const gchar *first_error(const Posted *posted) {
  return posted->errors->len ? posted->errors->pdata[0] : "no error";
}

const GstStructure *posted_report(const Posted *posted, gint index) {
  const guint position = index < 0 ? posted->reports->len + index : (guint)index;
  fail_unless(position < posted->reports->len, "no report %d among %u (%s)", index,
              posted->reports->len, first_error(posted));
  return posted->reports->pdata[position];
}

void assert_one_error(const Posted *posted, const gchar *text) {
  fail_unless(posted->errors->len == 1 && strstr(first_error(posted), text),
              "wanted one error with \"%s\", got %u: %s", text, posted->errors->len,
              first_error(posted));
}

G_GNUC_PRINTF(1, 0) static GstElement *parse_arguments(const gchar *format, va_list arguments) {
  g_autofree gchar *launch = g_strdup_vprintf(format, arguments);
  g_autoptr(GError) error = NULL;
  GstElement *pipeline = gst_parse_launch(launch, &error);
  fail_if(error != NULL, "%s: %s", launch, error ? error->message : "");
  return gst_object_ref_sink(pipeline);
}

GstElement *parse_pipeline(const gchar *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  GstElement *pipeline = parse_arguments(format, arguments);
  va_end(arguments);
  return pipeline;
}

Posted *play_pipeline(GstElement *pipeline) {
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  Posted *posted = posted_new();
  gst_pipeline_set_auto_flush_bus(GST_PIPELINE(pipeline), FALSE);
  gboolean ended = gst_element_set_state(pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE;
  while (!ended) {
    GstMessage *message = gst_bus_timed_pop(bus, GST_CLOCK_TIME_NONE);
    ended = (GST_MESSAGE_TYPE(message) & (GST_MESSAGE_EOS | GST_MESSAGE_ERROR)) != 0;
    collect(posted, message);
  }
  gst_element_set_state(pipeline, GST_STATE_NULL);
  return drain(posted, bus);
}

Posted *run_pipeline(const gchar *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autoptr(GstElement) pipeline = parse_arguments(format, arguments);
  va_end(arguments);
  return play_pipeline(pipeline);
}

/* Keeps copies without their source, which would hold the element, and so its bus, for ever. */
static GstBusSyncReply keep_outcomes(GstBus *bus G_GNUC_UNUSED, GstMessage *message,
                                     gpointer queue) {
  if (GST_MESSAGE_TYPE(message) & (GST_MESSAGE_ELEMENT | GST_MESSAGE_ERROR | GST_MESSAGE_WARNING))
    g_async_queue_push(
        queue, gst_message_new_custom(GST_MESSAGE_TYPE(message), NULL,
                                      gst_structure_copy(gst_message_get_structure(message))));
  gst_message_unref(message);
  return GST_BUS_DROP;
}

GstHarness *harness_new(const gchar *launch, GstAudioFormat format, guint rate, guint channels) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GstElement) element = gst_parse_bin_from_description_full(
      launch, TRUE, NULL, GST_PARSE_FLAG_NO_SINGLE_ELEMENT_BINS, &error);
  fail_if(error != NULL, "%s: %s", launch, error ? error->message : "");
  gst_object_ref_sink(element);

  g_autoptr(GstBus) bus = gst_bus_new();
  GAsyncQueue *queue = g_async_queue_new_full((GDestroyNotify)gst_message_unref);
  gst_bus_set_sync_handler(bus, keep_outcomes, queue, (GDestroyNotify)g_async_queue_unref);
  g_object_set_data(G_OBJECT(element), BUS_KEY, queue);
  gst_element_set_bus(element, bus);

  GstHarness *harness = gst_harness_new_with_element(element, "sink", "src");
  gst_harness_set_src_caps(harness, gst_sysident_caps_new(format, rate, channels));
  return harness;
}

Posted *harness_posted(GstHarness *harness) {
  GAsyncQueue *queue = g_object_get_data(G_OBJECT(harness->element), BUS_KEY);
  Posted *posted = posted_new();
  for (GstMessage *message = NULL; (message = g_async_queue_try_pop(queue));)
    collect(posted, message);
  return posted;
}

GstBuffer *buffer_from_doubles(GstAudioFormat format, const gdouble *values, gsize count) {
  const gsize size = count * gst_audio_format_get_info(format)->width / 8;
  if (size == 0)
    return gst_buffer_new();
  gpointer samples = g_malloc(size);
  gst_sysident_samples_write(format, values, samples, count);
  return gst_buffer_new_wrapped(samples, size);
}

static GstSysidentStream stream_on(GstPad *pad) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  GstSysidentStream stream = {0};
  fail_unless(caps && gst_sysident_stream_from_caps(&stream, caps));
  return stream;
}

GstFlowReturn push_frames(GstHarness *harness, const gdouble *frames, gsize first, gsize count,
                          gsize per_buffer) {
  const GstSysidentStream stream = stream_on(harness->srcpad);
  GstFlowReturn flow = GST_FLOW_OK;
  for (gsize at = first; at < first + count && flow == GST_FLOW_OK; at += per_buffer) {
    const gsize part = MIN(per_buffer, first + count - at);
    GstBuffer *buffer =
        buffer_from_doubles(stream.format, frames + at * stream.channels, part * stream.channels);
    GST_BUFFER_PTS(buffer) = gst_sysident_stream_time(&stream, at);
    GST_BUFFER_DURATION(buffer) =
        gst_sysident_stream_time(&stream, at + part) - GST_BUFFER_PTS(buffer);
    flow = gst_harness_push(harness, buffer);
  }
  return flow;
}

GArray *pull_doubles(GstHarness *harness) {
  const GstSysidentStream stream = stream_on(harness->sinkpad);
  GArray *values = g_array_new(FALSE, FALSE, sizeof(gdouble));
  for (GstBuffer *buffer = NULL; (buffer = gst_harness_try_pull(harness));) {
    GstMapInfo map;
    fail_unless(gst_buffer_map(buffer, &map, GST_MAP_READ));
    const guint count = map.size / stream.sample_size;
    g_autofree gdouble *scratch = g_new(gdouble, count);
    g_array_append_vals(values, gst_sysident_samples_read(stream.format, map.data, scratch, count),
                        count);
    gst_buffer_unmap(buffer, &map);
    gst_buffer_unref(buffer);
  }
  return values;
}

static gchar *scratch_folder;

static void remove_scratch_folder(void) {
  g_autoptr(GDir) folder = g_dir_open(scratch_folder, 0, NULL);
  for (const gchar *name = NULL; folder && (name = g_dir_read_name(folder));) {
    g_autofree gchar *path = scratch_path(name);
    g_remove(path);
  }
  g_rmdir(scratch_folder);
}

gchar *scratch_path(const gchar *name) {
  if (!scratch_folder) {
    scratch_folder = g_dir_make_tmp("sysident-XXXXXX", NULL);
    fail_unless(scratch_folder && atexit(remove_scratch_folder) == 0);
  }
  return g_build_filename(scratch_folder, name, NULL);
}

static void push_under_lock(gpointer thread G_GNUC_UNUSED, gpointer data) {
  const Pusher *pusher = data;
  GstPad *pad = pusher->harness->srcpad;
  GST_PAD_STREAM_LOCK(pad);
  gst_pad_push(pad, pusher->buffer ? gst_buffer_ref(pusher->buffer) : pusher->make(pusher->data));
  GST_PAD_STREAM_UNLOCK(pad);
}

GstHarnessThread *stress_push(Pusher *pusher, GstCaps *caps, GstFormat format, gulong sleep_us) {
  GstSegment segment;
  gst_segment_init(&segment, format);
  gst_harness_push_event(pusher->harness, gst_event_new_caps(caps));
  gst_harness_push_event(pusher->harness, gst_event_new_segment(&segment));
  return gst_harness_stress_custom_start(pusher->harness, NULL, push_under_lock, pusher, sleep_us);
}

/* Linking again makes the peer send its sticky events again. */
static gboolean lock_and_relink(GstElement *element G_GNUC_UNUSED, GstPad *pad, gpointer peers) {
  GstPad *peer = gst_pad_get_peer(pad);
  GST_PAD_STREAM_LOCK(peer);
  g_ptr_array_add(peers, peer);
  return gst_pad_unlink(peer, pad) && gst_pad_link(peer, pad) == GST_PAD_LINK_OK;
}

/* The element stops in the middle of a push. As in a pipeline, that push has returned before it
 * starts again; otherwise a buffer from before the stop would arrive ahead of the new caps. */
static void restart(gpointer thread G_GNUC_UNUSED, gpointer element) {
  g_autoptr(GstClock) clock = gst_element_get_clock(element);
  g_autoptr(GPtrArray) peers = g_ptr_array_new_with_free_func(gst_object_unref);
  g_assert_cmpint(gst_element_set_state(element, GST_STATE_NULL), ==, GST_STATE_CHANGE_SUCCESS);
  g_assert_true(gst_element_foreach_sink_pad(element, lock_and_relink, peers));
  gst_element_set_clock(element, clock);
  g_assert_cmpint(gst_element_set_state(element, GST_STATE_PLAYING), ==, GST_STATE_CHANGE_SUCCESS);
  for (guint i = 0; i < peers->len; i++)
    GST_PAD_STREAM_UNLOCK(peers->pdata[i]);
}

GstHarnessThread *stress_states(GstHarness *harness, gulong sleep_us) {
  return gst_harness_stress_custom_start(harness, NULL, restart, harness->element, sleep_us);
}
