/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "longwav.h"

#include <gst/gst.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* Places in bytes. */
enum {
  FORM_TYPE = 8,
  FIRST_CHUNK = 12,
  CHUNK_SIZE = 4,
  CHUNK_BODY = 8,
  DS64_DATA_SIZE = CHUNK_BODY + 8,
  FMT_CHANNELS = CHUNK_BODY + 2,
  FMT_BLOCK_SIZE = CHUNK_BODY + 12,
  NEEDED = CHUNK_BODY + 16,
};

static guint64 count_frames(FILE *file, guint64 file_size) {
  guint8 chunk[NEEDED];
  guint64 long_size = 0, block = 0, channels = 0;
  for (guint64 at = FIRST_CHUNK;
       fseeko(file, (off_t)at, SEEK_SET) == 0 && fread(chunk, NEEDED, 1, file) == 1;) {
    const guint64 size = GST_READ_UINT32_LE(chunk + CHUNK_SIZE);
    if (memcmp(chunk, "ds64", CHUNK_SIZE) == 0)
      long_size = GST_READ_UINT64_LE(chunk + DS64_DATA_SIZE);
    if (memcmp(chunk, "fmt ", CHUNK_SIZE) == 0) {
      channels = GST_READ_UINT16_LE(chunk + FMT_CHANNELS);
      block = GST_READ_UINT16_LE(chunk + FMT_BLOCK_SIZE);
    }
    if (memcmp(chunk, "data", CHUNK_SIZE) == 0) {
      /* A plain header's count has wrapped above 4 GiB, and a compressed block is no frame. */
      const gboolean known = (long_size || file_size <= G_MAXUINT32) && block > 0 &&
                             block <= channels * sizeof(double);
      return known ? (long_size ? long_size : size) / block : G_MAXUINT64;
    }
    at += CHUNK_BODY + size + size % 2;
  }
  return 0;
}

guint64 long_wav_frames(const char *name) {
  struct stat status;
  FILE *file = stat(name, &status) == 0 && status.st_size > G_MAXINT32 ? fopen(name, "r") : NULL;
  if (!file)
    return 0;
  char start[FIRST_CHUNK];
  const gboolean is_wav = fread(start, sizeof start, 1, file) == 1 &&
                          memcmp(start + FORM_TYPE, "WAVE", CHUNK_SIZE) == 0;
  const guint64 frames = is_wav ? count_frames(file, status.st_size) : 0;
  fclose(file);
  return frames;
}
