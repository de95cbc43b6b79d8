/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Audio that is not interleaved, in which applications written for webrtcdsp carry floats. */
#pragma once

#include "gstsysidentsamples.h"

#define GST_ECHO_CAPS_MAKE(rate, channels)                                                         \
  "audio/x-raw, format = (string) " GST_SYSIDENT_FORMATS                                           \
  ", layout = (string) { interleaved, non-interleaved }, rate = (int) " rate                       \
  ", channels = (int) " channels

/* The whole frames in a buffer of either layout. */
gsize gst_echo_buffer_frames(const GstSysidentStream *stream, GstBuffer *buffer);

/* Each takes a buffer and returns one with its samples: interleaved, or in the stream's layout. */
GstBuffer *gst_echo_interleave(const GstSysidentStream *stream, GstBuffer *buffer);
GstBuffer *gst_echo_deinterleave(const GstSysidentStream *stream, GstBuffer *buffer);
