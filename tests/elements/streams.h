/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the tests of all the elements share. A failure in any of these fails the running test. */
#pragma once

#include "gstsysidentsamples.h"

#include <gst/check/gstcheck.h>
#include <gst/check/gstharness.h>

/* What an element or a pipeline posted on its bus. */
typedef struct {
  GPtrArray *reports;  /* of GstStructure: every element message */
  GPtrArray *errors;   /* of strings: the text that a user sees */
  GPtrArray *warnings; /* likewise */
} Posted;

void posted_free(Posted *posted);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Posted, posted_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstHarness, gst_harness_teardown)

/* Report `index`; -1 is the last. */
const GstStructure *posted_report(const Posted *posted, gint index);

/* Fails unless exactly one error was posted, and it contains `text`. */
void assert_one_error(const Posted *posted, const gchar *text);

/* A pipeline from a printf-style launch line. */
GstElement *parse_pipeline(const gchar *format, ...) G_GNUC_PRINTF(1, 2);

/* Plays a pipeline until EOS or an error, and leaves it in the NULL state. */
Posted *play_pipeline(GstElement *pipeline);

/* Both of the above. */
Posted *run_pipeline(const gchar *format, ...) G_GNUC_PRINTF(1, 2);

/* A playing harness around a launch line, with a bus of its own and these input caps. */
GstHarness *harness_new(const gchar *launch, GstAudioFormat format, guint rate, guint channels);

/* Empties the bus of such a harness. */
Posted *harness_posted(GstHarness *harness);

/* A buffer of `count` samples in `format`, without timestamps. */
GstBuffer *buffer_from_doubles(GstAudioFormat format, const gdouble *values, gsize count);

/* Pushes frames `first` to `first + count` of `frames` in the harness's input format, stamped by
 * their position, `per_buffer` at a time. Stops at a result that is not GST_FLOW_OK. */
GstFlowReturn push_frames(GstHarness *harness, const gdouble *frames, gsize first, gsize count,
                          gsize per_buffer);

/* Every sample that is waiting in the harness, as doubles. */
GArray *pull_doubles(GstHarness *harness);

/* A path in a folder that is removed when the test's process ends. Free it with g_free(). */
gchar *scratch_path(const gchar *name);

/* Pushes `buffer` over and over, or else what `make` returns. It must outlast its thread. */
typedef struct {
  GstHarness *harness;
  GstBuffer *buffer;
  GstBuffer *(*make)(gpointer data);
  gpointer data;
} Pusher;

GstHarnessThread *stress_push(Pusher *pusher, GstCaps *caps, GstFormat format, gulong sleep_us);

/* Stops and starts the element over and over, while stress_push() feeds it. */
GstHarnessThread *stress_states(GstHarness *harness, gulong sleep_us);
