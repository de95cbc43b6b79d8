/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes frames of doubles as WAV, or as FLAC if the name says so. */
#pragma once

#include "audioin.h"
#include "files.h"

typedef struct AudioWriter AudioWriter;

/* The file gets the rate, channels and depth of `like`, whose length says whether it needs RF64. */
AudioWriter *audio_create(const Output *output, const AudioFile *like);

void audio_write(AudioWriter *writer, const double *values, gsize frames);

/* Frees the writer, and returns the number of samples that were clipped. */
guint64 audio_finish(AudioWriter *writer);
