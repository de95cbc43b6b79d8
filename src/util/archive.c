/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "util/archive.h"

#include <string.h>

static uint64_t little_endian(uint64_t bits) {
  return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? bits : __builtin_bswap64(bits);
}

void si_archive_bits(si_archive *archive, uint64_t *bits) {
  uint64_t stored = little_endian(*bits);
  if (archive->mode != SI_ARCHIVE_MEASURE && archive->size - archive->used < sizeof stored)
    archive->failed = true;
  if (archive->failed)
    return;
  if (archive->mode == SI_ARCHIVE_SAVE)
    memcpy(archive->bytes + archive->used, &stored, sizeof stored);
  if (archive->mode == SI_ARCHIVE_LOAD) {
    memcpy(&stored, archive->bytes + archive->used, sizeof stored);
    *bits = little_endian(stored);
  }
  archive->used += sizeof stored;
}

void si_archive_reals(si_archive *archive, double *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    uint64_t bits;
    memcpy(&bits, &values[i], sizeof bits);
    si_archive_bits(archive, &bits);
    memcpy(&values[i], &bits, sizeof bits);
  }
}

void si_archive_floats(si_archive *archive, float *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    double value = values[i];
    si_archive_real(archive, &value);
    values[i] = (float)value;
  }
}

void si_archive_count(si_archive *archive, unsigned *count, unsigned most) {
  double value = *count;
  si_archive_real(archive, &value);
  if (value >= 0 && value <= most)
    *count = (unsigned)value;
  else
    archive->failed = true;
}

void si_archive_flags(si_archive *archive, bool *flags, size_t count) {
  for (size_t i = 0; i < count; i++) {
    unsigned value = flags[i];
    si_archive_count(archive, &value, 1);
    flags[i] = value;
  }
}

void si_archive_expect(si_archive *archive, double value) {
  double stored = value;
  si_archive_real(archive, &stored);
  archive->failed |= stored != value;
}
