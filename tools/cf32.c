/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cf32.h"

#include "console.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define FRAME_BYTES (IQ_PARTS * sizeof(float))
#define SNIFF_FRAMES 65536
/* Integers and doubles that are read as floats have exponents all over their range. */
#define LARGEST 1e15
#define SMALLEST 1e-30
#define WILD_SHARE 0.1
#define FEWEST_TEXT_BYTES 64

static double value_at(const guint8 *bytes, gsize index) {
  float value = 0;
  guint32 word = 0;
  memcpy(&word, bytes + index * sizeof word, sizeof word);
  word = GUINT32_FROM_LE(word);
  memcpy(&value, &word, sizeof word);
  return value;
}

/* What else the bytes seem to be, or NULL. */
static const char *other_format(const guint8 *bytes, gsize size) {
  gsize wild = 0, sounding[IQ_PARTS] = {0}, printable = 0;
  for (gsize i = 0; i < size; i++)
    printable += g_ascii_isprint(bytes[i]) || g_ascii_isspace(bytes[i]);
  for (gsize i = 0; i < size / sizeof(float); i++) {
    const double value = fabs(value_at(bytes, i));
    sounding[i % IQ_PARTS] += value != 0;
    wild += value != 0 && !(value > SMALLEST && value < LARGEST);
  }
  if (size >= strlen("RIFF") && memcmp(bytes, "RIFF", strlen("RIFF")) == 0)
    return "it is a WAV file";
  if (printable == size && size >= FEWEST_TEXT_BYTES)
    return "it is text";
  if ((double)wild > WILD_SHARE * (double)(sounding[0] + sounding[1]))
    return "many values are absurd or not numbers, as when integers or doubles are read as floats";
  return NULL;
}

static gsize read_bytes(Cf32 *file, guint8 *bytes, gsize size) {
  size = fread(bytes, 1, size, file->file);
  if (ferror(file->file))
    fail("Cannot read \"%s\": %s.", file->name, g_strerror(errno));
  return size;
}

Cf32 cf32_open(const char *name, guint64 known) {
  if (!g_file_test(name, G_FILE_TEST_IS_REGULAR))
    fail("\"%s\" is not a plain file. Save the samples first.", name);
  Cf32 file = {.name = name, .file = fopen(name, "rb")};
  struct stat status;
  if (!file.file || fstat(fileno(file.file), &status) != 0)
    fail("Cannot read \"%s\": %s.", name, g_strerror(errno));
  if (status.st_size == 0)
    fail("\"%s\" is empty.", name);
  g_autofree guint8 *start = g_malloc(SNIFF_FRAMES * FRAME_BYTES);
  const gsize size = read_bytes(&file, start, SNIFF_FRAMES * FRAME_BYTES);
  const char *other = other_format(start, size);
  if (other)
    fail("\"%s\" is not cf32: %s. --iq reads raw pairs of 32-bit floats, I and then Q.", name,
         other);
  if (status.st_size % FRAME_BYTES)
    fail("\"%s\" has %" G_GUINT64_FORMAT " bytes, which is no multiple of the 8 in a cf32 sample. "
         "It is cut off, or has a header or another format.",
         name, (guint64)status.st_size);
  file.frames = status.st_size / FRAME_BYTES;
  file.checksum = g_compute_checksum_for_data(G_CHECKSUM_SHA256, start,
                                              known ? MIN(size, known * FRAME_BYTES) : size);
  rewind(file.file);
  return file;
}

void cf32_close(Cf32 *file) {
  fclose(file->file);
  g_free(file->checksum);
}

gsize cf32_read(Cf32 *file, double *values, gsize frames) {
  g_autofree guint8 *bytes = g_malloc0(frames * FRAME_BYTES);
  const gsize count = read_bytes(file, bytes, frames * FRAME_BYTES) / FRAME_BYTES;
  for (gsize i = 0; i < IQ_PARTS * frames; i++)
    values[i] = value_at(bytes, i);
  return count;
}

sysident_excerpt cf32_excerpt(Cf32 *file) {
  const gsize frames = MIN(file->frames, SYSIDENT_MAX_EXCERPT);
  if (frames < file->frames)
    note("Only the first %zu samples of \"%s\" were used.", frames, file->name);
  double *values = g_new(double, IQ_PARTS *frames);
  for (gsize done = 0; done < frames; done += SNIFF_FRAMES) /* which bounds the copy in bytes */
    cf32_read(file, values + IQ_PARTS * done, MIN(SNIFF_FRAMES, frames - done));
  for (gsize i = 0; i < IQ_PARTS * frames; i++)
    if (fabs(values[i]) > 0)
      return (sysident_excerpt){values, frames, IQ_PARTS};
  fail("\"%s\" is silent.", file->name);
}

void cf32_append(const Output *output, const double *values, gsize frames) {
  g_autoptr(GString) bytes = g_string_sized_new(frames * FRAME_BYTES);
  for (gsize i = 0; i < IQ_PARTS * frames; i++) {
    const float value = (float)values[i];
    guint32 word = 0;
    memcpy(&word, &value, sizeof word);
    word = GUINT32_TO_LE(word);
    g_string_append_len(bytes, (const char *)&word, sizeof word);
  }
  output_append(output, bytes, TRUE);
}
