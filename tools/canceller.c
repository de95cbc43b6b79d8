/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "canceller.h"

#include "console.h"
#include "elements.h"
#include "gstsysidentvalues.h"
#include "runner.h"

#include <math.h>
#include <string.h>
#include <sysident.h>

#define GROUP SYSIDENT_ECHO_MAX_MICROPHONES
/* The element reads the reference ahead by a margin, and by its drift of up to 1000 ppm. A whole
 * chunk of the microphone waits for that. */
#define LATENCIES_AHEAD 3
#define FRAMES_PER_DRIFT 900

typedef struct {
  Runner *runner;
  GstElement *element;
  guint first, channels;
  const Canceller *canceller;
  guint64 heard; /* frames that have reached the element */
} Group;

struct Canceller {
  guint rate, element_rate, microphones;
  guint max_delay, tail; /* the elements' */
  gboolean adapts;
  guint64 pushed;
  _Atomic guint64 held_from, held_until;
  ReportFunc on_report;
  gpointer user_data;
  Group *groups;
  guint group_count;
  double *part; /* [CHUNK_FRAMES][GROUP] */
};

static void take_report(GstStructure *report, gpointer user_data) {
  const Canceller *canceller = user_data;
  const double delay = gst_sysident_get_number(report, "delay", 0);
  gst_structure_set(report, "rate", G_TYPE_INT, (gint)canceller->rate, "delay", G_TYPE_DOUBLE,
                    delay * canceller->element_rate / canceller->rate, NULL);
  canceller->on_report(report, canceller->user_data);
}

static guint scale_length(const Canceller *canceller, GstElement *element, const char *property) {
  const GParamSpecUInt *spec =
      G_PARAM_SPEC_UINT(g_object_class_find_property(G_OBJECT_GET_CLASS(element), property));
  guint length = 0;
  g_object_get(element, property, &length, NULL);
  const guint64 scaled = (guint64)length * canceller->rate / canceller->element_rate;
  length = CLAMP(scaled, spec->minimum, spec->maximum);
  if (length < scaled)
    warn("At %u Hz, %s can be no more than %u ms.", canceller->rate, property,
         length * canceller->element_rate / canceller->rate);
  g_object_set(element, property, length, NULL);
  return length;
}

static GstElement *make_element(Canceller *canceller, const Options *options) {
  GstElement *element = element_new("rlsecho");
  if (options->suppression != NOT_GIVEN)
    g_object_set(element, "suppression", options->suppression, NULL);
  settings_apply(options, element);
  /* The caller aligns the streams itself. */
  gst_child_proxy_set(GST_CHILD_PROXY(element), "sink::offset", (gint64)0, NULL);
  g_object_get(element, "adapt", &canceller->adapts, NULL);
  canceller->max_delay = scale_length(canceller, element, "max-delay");
  canceller->tail = scale_length(canceller, element, "tail");
  return element;
}

/* In the microphone's thread, so that a hold starts and ends at its very frames. */
static GstPadProbeReturn apply_hold(GstPad *pad G_GNUC_UNUSED, GstPadProbeInfo *info,
                                    gpointer user_data) {
  Group *group = user_data;
  const Canceller *canceller = group->canceller;
  const gboolean held =
      group->heard >= canceller->held_from && group->heard < canceller->held_until;
  g_object_set(group->element, "adapt", canceller->adapts && !held, NULL);
  group->heard +=
      gst_buffer_get_size(GST_PAD_PROBE_INFO_BUFFER(info)) / (group->channels * sizeof(double));
  return GST_PAD_PROBE_OK;
}

Canceller *canceller_new(const Options *options, guint rate, guint microphones, guint references,
                         ReportFunc on_report, gpointer user_data) {
  Canceller *canceller = g_new(Canceller, 1);
  *canceller = (Canceller){
      .rate = rate,
      .element_rate = CLAMP(rate, SYSIDENT_ECHO_MIN_RATE, SYSIDENT_ECHO_MAX_RATE),
      .microphones = microphones,
      .held_from = G_MAXUINT64,
      .held_until = G_MAXUINT64,
      .on_report = on_report,
      .user_data = user_data,
      .group_count = (microphones + GROUP - 1) / GROUP,
      .part = g_new(double, (gsize)CHUNK_FRAMES *GROUP),
  };
  canceller->groups = g_new0(Group, canceller->group_count);
  for (guint i = 0; i < canceller->group_count; i++) {
    Group *group = &canceller->groups[i];
    group->first = i * GROUP;
    group->channels = MIN(GROUP, microphones - group->first);
    group->element = make_element(canceller, options);
    group->canceller = canceller;
    g_autoptr(GstPad) pad = gst_element_get_static_pad(group->element, "sink");
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, apply_hold, group, NULL);
    group->runner = runner_new(group->element, i == 0 ? take_report : NULL, canceller);
    runner_add_input(group->runner, "sink", canceller->element_rate, group->channels, NULL);
    runner_add_input(group->runner, "reference", canceller->element_rate, references, NULL);
    runner_start(group->runner);
  }
  return canceller;
}

void canceller_free(Canceller *canceller) {
  for (guint i = 0; i < canceller->group_count; i++)
    runner_free(canceller->groups[i].runner);
  g_free(canceller->groups);
  g_free(canceller->part);
  g_free(canceller);
}

static gint64 frames_in(const Canceller *canceller, guint ms) {
  return (gint64)gst_util_uint64_scale(ms * GST_MSECOND, canceller->element_rate, GST_SECOND);
}

gint64 canceller_max_delay(const Canceller *canceller) {
  return frames_in(canceller, canceller->max_delay);
}

gint64 canceller_tail(const Canceller *canceller) {
  return frames_in(canceller, canceller->tail);
}

gint64 canceller_latency(const Canceller *canceller) {
  return frames_in(canceller, SYSIDENT_ECHO_MAX_LATENCY) + 1;
}

guint64 canceller_ready(const Canceller *canceller, guint64 pushed) {
  const guint64 ahead =
      CHUNK_FRAMES + LATENCIES_AHEAD * canceller_latency(canceller) + pushed / FRAMES_PER_DRIFT;
  return pushed - MIN(pushed, ahead);
}

void canceller_hold(Canceller *canceller) {
  canceller->held_from = canceller->pushed;
}

void canceller_release(Canceller *canceller) {
  canceller->held_until = canceller->pushed;
}

void canceller_push(Canceller *canceller, const double *microphone, const double *reference,
                    gsize frames) {
  canceller->pushed += frames;
  for (guint i = 0; i < canceller->group_count; i++) {
    const Group *group = &canceller->groups[i];
    copy_channels(microphone + group->first, canceller->microphones, canceller->part,
                  group->channels, group->channels, frames);
    runner_push(group->runner, 0, canceller->part, frames);
    runner_push(group->runner, 1, reference, frames);
  }
}

void canceller_end(Canceller *canceller) {
  for (guint i = 0; i < canceller->group_count; i++)
    runner_end(canceller->groups[i].runner);
}

gsize canceller_pull(Canceller *canceller, double *clean, gsize frames) {
  gsize pulled = 0;
  for (guint i = 0; i < canceller->group_count; i++) {
    const Group *group = &canceller->groups[i];
    pulled = runner_pull(group->runner, canceller->part, frames, group->channels);
    copy_channels(canceller->part, group->channels, clean + group->first, canceller->microphones,
                  group->channels, pulled);
  }
  return pulled;
}
