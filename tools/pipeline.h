/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A pipeline that the main thread drives. Its warnings are shown, and its errors end the job. */
#pragma once

#include <gst/gst.h>

/* Gets each report, and may change it. */
typedef void (*ReportFunc)(GstStructure *report, gpointer user_data);

typedef struct {
  GstElement *bin;
  GstElement *sink;     /* the appsink, once there is one */
  char *subject;        /* put before each message */
  ReportFunc on_report; /* may be NULL */
  gpointer user_data;
  gboolean tolerant; /* an error only ends the stream, and is kept in `error` */
  GError *error;
  char *missing; /* what decodebin first found no plugin for, or NULL */
} Pipeline;

/* `file` is the one that its messages are about, or NULL. */
Pipeline *pipeline_new(const char *file);
void pipeline_free(Pipeline *pipeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipeline, pipeline_free)

/* Adds an element, linked to the one `before` unless that is NULL, and returns it. */
GstElement *pipeline_add(Pipeline *pipeline, GstElement *before, GstElement *element);

/* Adds a filesrc, or the appsink. That holds its upstream at `most_buffers`, unless that is 0. */
GstElement *pipeline_add_file(Pipeline *pipeline, const char *file);
GstElement *pipeline_add_sink(Pipeline *pipeline, GstElement *before, guint most_buffers);

void pipeline_start(Pipeline *pipeline);

G_NORETURN void pipeline_fail(const Pipeline *pipeline, const GError *error);

/* Deals with the messages so far. */
void pipeline_poll(Pipeline *pipeline);

/* Waits for the appsink's next buffer. NULL at the end of the stream. */
GstSample *pipeline_pull(Pipeline *pipeline);
