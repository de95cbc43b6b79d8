/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads audio with a delay of a fraction of a frame, which may change from one read to the next. */
#pragma once

#include "audioin.h"

typedef struct FractionalReader FractionalReader;

FractionalReader *fractional_open(const AudioFile *file, guint rate, gint64 start);
void fractional_close(FractionalReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FractionalReader, fractional_close)

/* Gives up to CHUNK_FRAMES frames, silent beyond the file. `delay` is from -0.5 to 0.5 frames. */
void fractional_read(FractionalReader *reader, double *values, gsize frames, double delay);
