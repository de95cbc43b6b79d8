/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads whatever GStreamer decodes as frames of doubles, with full scale at 1. */
#pragma once

#include <gst/audio/audio.h>

typedef struct {
  const char *name;
  const GstAudioFormatInfo *format;
  guint rate, channels;
  guint64 channel_mask;
  guint64 frames; /* as far as the file says; 0 if unknown */
  guint stored_channels;
  const guint *picked; /* [channels]: those of the stored ones that are read; NULL for all */
} AudioFile;

/* Whether it starts like a sound or a container of one, rather than like text. */
gboolean is_audio(const char *name);

/* Fails unless the file holds sound. */
AudioFile audio_probe(const char *name);

/* How to read a file. */
typedef struct {
  guint rate;
  gint64 start;   /* the first frame, at that rate; silence comes before frame 0 */
  gboolean rough; /* for a search: one channel in which all are mixed, resampled cheaply */
} AudioView;

typedef struct AudioReader AudioReader;

AudioReader *audio_open(const AudioFile *file, AudioView view);
void audio_close(AudioReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AudioReader, audio_close)

/* Fills `frames` frames, with silence after the end, and returns the number before it. */
gsize audio_read(AudioReader *reader, double *values, gsize frames);

/* The frames that have been decoded so far, at the file's own rate. */
guint64 audio_frames_read(const AudioReader *reader);

/* Reads up to *frames at once, and sets that to the number there were. Free with g_free(). */
double *audio_excerpt(const AudioFile *file, AudioView view, gsize *frames);
