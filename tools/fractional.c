/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* y[t] = sum w(k - delay) sinc(k - delay) x[t - k], for |k| <= REACH, with a Hann window w. */
#include "fractional.h"

#include "runner.h"

#include <math.h>
#include <string.h>

enum {
  REACH = 32, /* frames on each side, for an error below -50 dB over nine tenths of the band */
  SPAN = 2 * REACH,
};

struct FractionalReader {
  AudioReader *source;
  gsize channels;
  double *held; /* [SPAN + CHUNK_FRAMES][channel], from REACH frames before the next one */
};

FractionalReader *fractional_open(const AudioFile *file, guint rate, gint64 start) {
  FractionalReader *reader = g_new(FractionalReader, 1);
  reader->source = audio_open(file, (AudioView){.rate = rate, .start = start - REACH});
  reader->channels = file->channels;
  reader->held = g_new(double, (SPAN + CHUNK_FRAMES) * reader->channels);
  audio_read(reader->source, reader->held, SPAN);
  return reader;
}

void fractional_close(FractionalReader *reader) {
  audio_close(reader->source);
  g_free(reader->held);
  g_free(reader);
}

static void interpolate(const FractionalReader *reader, double *values, gsize count, double delay) {
  memset(values, 0, count * sizeof *values);
  for (int k = -REACH; k <= REACH; k++) {
    const double angle = G_PI * (k - delay);
    const double weight = 0.5 * (1 + cos(angle / (REACH + 1))) * sin(angle) / angle;
    const double *from = reader->held + (REACH - k) * reader->channels;
    for (gsize i = 0; i < count; i++)
      values[i] += weight * from[i];
  }
}

void fractional_read(FractionalReader *reader, double *values, gsize frames, double delay) {
  const gsize channels = reader->channels, count = frames * channels;
  audio_read(reader->source, reader->held + SPAN * channels, frames);
  if (delay == 0)
    memcpy(values, reader->held + REACH * channels, count * sizeof *values);
  else
    interpolate(reader, values, count, delay);
  memmove(reader->held, reader->held + count, SPAN * channels * sizeof *values);
}
