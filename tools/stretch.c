/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "stretch.h"

#include "result.h"

#include <math.h>
#include <string.h>
#include <sysident.h>

#define REACH SYSIDENT_INTERPOLATOR_REACH

struct StretchReader {
  AudioReader *audio;
  sysident_interpolator *interpolator; /* NULL with no drift */
  guint channels;
  double drift;
  gint64 next;
  GArray *held;      /* frames of the file, */
  gint64 first, end; /* from `first`; it has none from `end` */
};

static double position_of(const StretchReader *reader, gint64 frame) {
  return (1 + reader->drift) * (double)frame;
}

static gint64 first_needed(const StretchReader *reader) {
  return (gint64)floor(position_of(reader, reader->next)) - REACH;
}

StretchReader *stretch_open(const AudioFile *file, guint rate, gint64 start, double drift) {
  StretchReader *reader = g_new(StretchReader, 1);
  *reader = (StretchReader){.channels = file->channels,
                            .drift = drift,
                            .next = start,
                            .held = g_array_new(FALSE, FALSE, file->channels * sizeof(double))};
  if (drift != 0) {
    sysident_error error;
    check_status(sysident_interpolator_create(&reader->interpolator, &error), &error);
    reader->end = reader->first = start = first_needed(reader);
  }
  reader->audio = audio_open(file, (AudioView){rate, start, FALSE});
  return reader;
}

void stretch_close(StretchReader *reader) {
  audio_close(reader->audio);
  sysident_interpolator_destroy(reader->interpolator);
  g_array_unref(reader->held);
  g_free(reader);
}

static double *held_from(const StretchReader *reader, gsize frame) {
  return (double *)(gpointer)reader->held->data + frame * reader->channels;
}

gsize stretch_read(StretchReader *reader, double *values, gsize frames) {
  if (!reader->interpolator)
    return audio_read(reader->audio, values, frames);
  const gsize had = reader->held->len;
  const gint64 last = (gint64)floor(position_of(reader, reader->next + (gint64)frames)) + REACH;
  g_array_set_size(reader->held, last + 1 - reader->first);
  reader->end += (gint64)audio_read(reader->audio, held_from(reader, had), reader->held->len - had);
  gsize count = 0;
  memset(values, 0, frames * reader->channels * sizeof *values);
  for (; count < frames && position_of(reader, reader->next) < (double)reader->end; count++)
    sysident_interpolate(reader->interpolator, held_from(reader, 0), reader->channels,
                         position_of(reader, reader->next++) - (double)reader->first,
                         values + count * reader->channels);
  reader->next += (gint64)(frames - count);
  g_array_remove_range(reader->held, 0, first_needed(reader) - reader->first);
  reader->first = first_needed(reader);
  return count;
}
