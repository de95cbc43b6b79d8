/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* wavparse takes a WAV or RF64 file of more than 2 GiB to end there, unless it is told to ignore
 * the length. It then reads any chunks after the samples as samples, so the length is read here. */
#pragma once

#include <glib.h>

/* The frames in such a file. 0 for any other, and G_MAXUINT64 if its header does not say. */
guint64 long_wav_frames(const char *name);
