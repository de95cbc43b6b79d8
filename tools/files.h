/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A job's files. An output is written under another name, and takes its own only when the whole job
 * has succeeded. So a failure leaves earlier results as they were. */
#pragma once

#include <glib.h>

typedef struct {
  const char *name;    /* as the user gave it */
  const char *scratch; /* write here */
} Output;

/* Fails unless the file can be read. Declare every input before the first output. */
void input_declare(const char *name);

/* NULL for a NULL name. Fails if it is an input or another output, or cannot be written. */
const Output *output_declare(const char *name);

/* Adds the text to the output and empties it. Unless `last`, a short text is left to grow. */
void output_append(const Output *output, GString *text, gboolean last);

void outputs_commit(void);

/* Whether the name ends, in any case, in a point and one of the endings, as in "mp3|ogg". */
gboolean has_ending(const char *name, const char *endings);
