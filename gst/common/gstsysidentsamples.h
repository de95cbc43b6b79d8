/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The raw audio that the elements accept, and its conversion to and from doubles. */
#pragma once

#include <gst/audio/audio.h>

#define GST_SYSIDENT_MAX_CHANNELS 1024

#define GST_SYSIDENT_FORMATS                                                                       \
  "{ " GST_AUDIO_NE(F64) ", " GST_AUDIO_NE(F32) ", " GST_AUDIO_NE(S32) ", " GST_AUDIO_NE(S16) " }"

/* Caps in the four formats; `rate` and `channels` are strings such as "[ 1, 8 ]". */
#define GST_SYSIDENT_CAPS_MAKE(rate, channels)                                                     \
  "audio/x-raw, format = (string) " GST_SYSIDENT_FORMATS ", layout = (string) interleaved, "       \
  "rate = (int) " rate ", channels = (int) " channels

#define GST_SYSIDENT_CAPS                                                                          \
  GST_SYSIDENT_CAPS_MAKE("[ 1, MAX ]", "[ 1, " G_STRINGIFY(GST_SYSIDENT_MAX_CHANNELS) " ]")

/* Stands in for GstAudioInfo, which refuses more than two channels without a channel mask. */
typedef struct {
  GstAudioFormat format;
  guint rate;
  guint channels;
  guint sample_size; /* bytes */
  guint frame_size;
  gboolean planar; /* not interleaved, which only the echo elements take */
} GstSysidentStream;

/* FALSE, with `stream` untouched, unless the caps are fixed and in one of the four formats. */
gboolean gst_sysident_stream_from_caps(GstSysidentStream *stream, const GstCaps *caps);

/* Fixed caps, marked as unpositioned above two channels so that audioconvert takes them. */
GstCaps *gst_sysident_caps_new(GstAudioFormat format, guint rate, guint channels);

/* The length of `frames` frames, to the nearest nanosecond. */
GstClockTime gst_sysident_stream_time(const GstSysidentStream *stream, guint64 frames);

/* What 1.0 becomes in this format: 2^15, 2^31 or 1. */
gdouble gst_sysident_full_scale(GstAudioFormat format);

/* `count` samples as doubles, integers scaled to [-1, 1). Returns `samples` itself if that is
 * aligned F64, and otherwise `scratch`, which has room for `count`. */
const gdouble *gst_sysident_samples_read(GstAudioFormat format, gconstpointer samples,
                                         gdouble *scratch, guint count);

/* The reverse. Integers are rounded; they and F32 saturate, with NaN as 0. F64 is copied as it is,
 * unless `values` is `samples` already. */
void gst_sysident_samples_write(GstAudioFormat format, const gdouble *values, gpointer samples,
                                guint count);
