/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a recording on the clock of what was played. */
#pragma once

#include "audioin.h"

typedef struct StretchReader StretchReader;

/* Frame t, from `start` on, comes from (1 + drift) t in the file. With no drift it is copied. */
StretchReader *stretch_open(const AudioFile *file, guint rate, gint64 start, double drift);
void stretch_close(StretchReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StretchReader, stretch_close)

/* As audio_read(). */
gsize stretch_read(StretchReader *reader, double *values, gsize frames);
