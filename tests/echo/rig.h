/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsecho between two harnesses. Frames are stamped by their place in the scene. */
#pragma once

#include "cancellers.h"
#include "streams.h"

#define RATE 16000
#define SECONDS(count) ((gsize)((count)*RATE))
#define LATENCY 256
#define TEN_MS 160

typedef struct {
  GstHarness *microphone; /* which also has the output and the clock */
  GstHarness *reference;  /* NULL if the pad is unlinked */
  scene scene;
  stream heard;
} Rig;

/* An F64 microphone, and an F64 reference if `linked`. The first acts as files do. The second's
 * clock stands until it is set. */
Rig rig_new(const gchar *properties, gboolean linked);
Rig rig_new_live(const gchar *properties, gboolean linked);
void rig_clear(Rig *rig);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

void rig_link_reference(Rig *rig, GstAudioFormat format, guint rate, guint channels);

/* A stamped F64 buffer of mono frames. */
GstBuffer *buffer_of(stream signal, gsize start, gsize count);

/* Both signals from frame `start` to `end`, 10 ms of each in turn. */
void rig_push(Rig *rig, gsize start, gsize end);

/* Ends both streams and waits for the output to end. The first also returns all of that. */
GArray *rig_finish(Rig *rig);
void rig_end(Rig *rig);

/* Pulls events up to the next one of a type. The caller unrefs it. */
GstEvent *pull_event_of(GstHarness *harness, GstEventType type);

/* Fails unless `output` is, bit for bit, what the library makes of these signals. */
void assert_as_library(const GArray *output, stream far, stream microphone);

/* The true echo attenuation between two times of an output that starts with the scene. */
gdouble rig_attenuation(const Rig *rig, const GArray *output, gdouble from, gdouble to);

guint64 report_count(const GstStructure *report, const gchar *field);

/* Fails unless exactly one warning was posted, and it contains `text`. */
void assert_one_warning(const Posted *posted, const gchar *text);

/* A suite of one case, to which the tests are then added. */
TCase *add_case(Suite *suite);
