/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where an audio sink puts its buffers. It skips or inserts some tens of ms now and then, to follow
 * timestamps and the pipeline's clock, and the echo does the same. */
#pragma once

#include "gstechotimeline.h"

#include <gst/audio/audio.h>

/* The rule of the first audio sink in the element's pipeline that follows the clock. */
GstEchoSinkRule gst_echo_find_audio_sink(GstElement *element);

/* The audio sink that a push on the pad reaches through nothing but filters, or NULL. Unref it. */
GstAudioBaseSink *gst_echo_sink_after(GstPad *srcpad);

/* The frame of its ring buffer at which the sink's last buffer ended; -1 if that is unknown, or is
 * not counted at `rate`. Only the sink's streaming thread may ask. */
gint64 gst_echo_sink_position(GstAudioBaseSink *sink, guint rate);
