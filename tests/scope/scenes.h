/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Made-up reports for identscope, and ways to look at its frames. */
#pragma once

#include "streams.h"

#include <gst/video/video.h>

#define RATE 8000
#define FRAMES_PER_REPORT 800
#define REPORT_DURATION (FRAMES_PER_REPORT * GST_SECOND / RATE)

/* identscope with one channel of F64 going in, and these caps wanted of it. */
GstHarness *scope_new(const gchar *launch, const gchar *video_caps);

/* The fields of every report. Reports are numbered from 0. */
GstStructure *report_new(const gchar *element, guint number);

/* A report from rlsident, or with more than one mode from jmlsident. The last channel is the only
 * output. Modes stay where they are. */
GstStructure *model_report(guint number, guint inputs, guint taps, guint modes,
                           const gdouble *coefficients, gdouble std_error);

/* A one-tap model, for tests that do not look at the picture. */
GstStructure *plain_report(guint number);

/* A buffer of silence that carries the report, which it takes. */
GstBuffer *buffer_with(GstStructure *report);

/* Pushes such a buffer and returns the frame that it gives. */
GstBuffer *draw(GstHarness *harness, GstStructure *report);

GstVideoInfo video_info_of(GstHarness *harness);
