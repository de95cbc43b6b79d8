/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pipeline.h"

#include "console.h"
#include "elements.h"

#include <gst/app/gstappsink.h>

/* An error does not wake a wait for a buffer. */
#define POLL_INTERVAL (20 * GST_MSECOND)
#define BLOCK_BYTES 65536

Pipeline *pipeline_new(const char *file) {
  Pipeline *pipeline = g_new0(Pipeline, 1);
  pipeline->bin = gst_object_ref_sink(gst_pipeline_new(NULL));
  pipeline->subject = file ? g_strdup_printf("\"%s\": ", file) : g_strdup("");
  return pipeline;
}

void pipeline_free(Pipeline *pipeline) {
  if (pipeline->sink)
    gst_element_set_state(pipeline->sink, GST_STATE_NULL);
  gst_element_set_state(pipeline->bin, GST_STATE_NULL);
  gst_object_unref(pipeline->bin);
  g_free(pipeline->subject);
  g_free(pipeline->missing);
  g_clear_error(&pipeline->error);
  g_free(pipeline);
}

GstElement *pipeline_add(Pipeline *pipeline, GstElement *before, GstElement *element) {
  gst_bin_add(GST_BIN(pipeline->bin), element);
  if (before && !gst_element_link(before, element))
    fail("%s%s cannot be linked to %s.", pipeline->subject, GST_OBJECT_NAME(before),
         GST_OBJECT_NAME(element));
  return element;
}

GstElement *pipeline_add_file(Pipeline *pipeline, const char *file) {
  GstElement *source = pipeline_add(pipeline, NULL, element_new("filesrc"));
  g_object_set(source, "location", file, "blocksize", BLOCK_BYTES, NULL);
  return source;
}

GstElement *pipeline_add_sink(Pipeline *pipeline, GstElement *before, guint most_buffers) {
  pipeline->sink = pipeline_add(pipeline, before, element_new("appsink"));
  g_object_set(pipeline->sink, "sync", FALSE, "async", FALSE, "max-buffers", most_buffers,
               "enable-last-sample", FALSE, "wait-on-eos", FALSE, NULL);
  /* A full appsink holds the lock that its change to PLAYING needs, so it gets there first. */
  gst_element_set_locked_state(pipeline->sink, TRUE);
  gst_element_set_state(pipeline->sink, GST_STATE_PLAYING);
  return pipeline->sink;
}

/* Elements name their cures as properties. */
static const char *hint_for(const GError *error) {
  return g_regex_match_simple("\\b[Ss]et [a-z]|[a-z]=[A-Za-z0-9]", error->message, 0, 0)
             ? " Give a property as --set NAME=VALUE."
             : "";
}

void pipeline_fail(const Pipeline *pipeline, const GError *error) {
  fail("%s%s%s", pipeline->subject, error->message, hint_for(error));
}

static void take_message(Pipeline *pipeline, GstMessage *message) {
  g_autoptr(GError) error = NULL;
  const GstStructure *fields = gst_message_get_structure(message);
  switch (GST_MESSAGE_TYPE(message)) {
  case GST_MESSAGE_ERROR:
    gst_message_parse_error(message, &error, NULL);
    if (!pipeline->tolerant)
      pipeline_fail(pipeline, error);
    if (!pipeline->error)
      pipeline->error = g_steal_pointer(&error);
    break;
  case GST_MESSAGE_WARNING:
    gst_message_parse_warning(message, &error, NULL);
    /* decodebin has no decoder for a video or subtitles beside the sound. */
    if (!g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND))
      warn("%s%s%s", pipeline->subject, error->message, hint_for(error));
    break;
  case GST_MESSAGE_ELEMENT:
    if (gst_structure_has_name(fields, "missing-plugin") && !pipeline->missing)
      pipeline->missing = g_strdup(gst_structure_get_string(fields, "name"));
    if (pipeline->on_report && gst_structure_has_field(fields, "format-version")) {
      g_autoptr(GstStructure) report = gst_structure_copy(fields);
      pipeline->on_report(report, pipeline->user_data);
    }
    break;
  default:
    break;
  }
}

void pipeline_poll(Pipeline *pipeline) {
  for (GstMessage *message; (message = gst_bus_pop(GST_ELEMENT_BUS(pipeline->bin)));) {
    take_message(pipeline, message);
    gst_message_unref(message);
  }
}

void pipeline_start(Pipeline *pipeline) {
  if (gst_element_set_state(pipeline->bin, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE)
    return;
  pipeline_poll(pipeline);
  if (!pipeline->error)
    fail("%sThe pipeline did not start.", pipeline->subject);
}

GstSample *pipeline_pull(Pipeline *pipeline) {
  GstAppSink *sink = GST_APP_SINK(pipeline->sink);
  GstSample *sample = NULL;
  for (gboolean ended = FALSE; !sample && !ended && !pipeline->error; pipeline_poll(pipeline)) {
    sample = gst_app_sink_try_pull_sample(sink, POLL_INTERVAL);
    ended = !sample && gst_app_sink_is_eos(sink);
  }
  return sample;
}
