/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "util/checksum.h"

#define FNV_PRIME UINT64_C(0x100000001b3)

enum {
  WORD = sizeof(uint64_t),
  HALF_WORD_BITS = 32,
};

uint64_t si_checksum_word(uint64_t sum, uint64_t word) {
  sum = (sum ^ word) * FNV_PRIME;
  return sum ^ sum >> HALF_WORD_BITS;
}

static uint64_t sum_words(si_archive *reader, size_t count) {
  uint64_t sum = SI_CHECKSUM_START, word = 0;
  for (size_t i = 0; i < count; i++) {
    si_archive_bits(reader, &word);
    sum = si_checksum_word(sum, word);
  }
  return sum;
}

void si_checksum_append(si_archive *archive) {
  si_archive reader = {.mode = SI_ARCHIVE_LOAD, .bytes = archive->bytes, .size = archive->used};
  uint64_t sum = archive->mode == SI_ARCHIVE_SAVE ? sum_words(&reader, reader.size / WORD) : 0;
  si_archive_bits(archive, &sum);
}

si_archive si_checksum_open(const void *bytes, size_t size) {
  si_archive archive = {.mode = SI_ARCHIVE_LOAD, .bytes = (unsigned char *)bytes, .failed = true};
  if (!bytes || size == 0 || size % WORD != 0)
    return archive;
  si_archive reader = {.mode = SI_ARCHIVE_LOAD, .bytes = archive.bytes, .size = size};
  const uint64_t sum = sum_words(&reader, size / WORD - 1);
  uint64_t stored = 0;
  si_archive_bits(&reader, &stored);
  archive.size = size - WORD;
  archive.failed = stored != sum;
  return archive;
}
