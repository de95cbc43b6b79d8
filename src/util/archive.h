/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An object's state as a flat array of doubles, so that it can be stored and go on exactly.
 *
 * A module lists its state once, in a function that passes each field to an archive. The same
 * function then measures, saves and loads. Scratch memory and whatever follows from the settings
 * stay out of the list.
 *
 * What is loaded may be damaged. Every number that serves as an index, a length or a loop's bound
 * therefore goes through si_archive_count(), and no value of the others may lead out of bounds. */
#pragma once

#include "sysident-base.h"

typedef enum {
  SI_ARCHIVE_MEASURE, /* only counts, and takes every bounded count at its present value */
  SI_ARCHIVE_SAVE,
  SI_ARCHIVE_LOAD,
} si_archive_mode;

typedef struct {
  si_archive_mode mode;
  unsigned char *bytes; /* little-endian doubles, at any alignment */
  size_t size;          /* of `bytes` */
  size_t used;
  bool failed; /* the bytes ran out, or a value was out of range; later calls do nothing */
} si_archive;

static inline bool si_archive_loads(const si_archive *archive) {
  return archive->mode == SI_ARCHIVE_LOAD;
}

void si_archive_reals(si_archive *archive, double *values, size_t count);
void si_archive_floats(si_archive *archive, float *values, size_t count);
void si_archive_flags(si_archive *archive, bool *flags, size_t count);

static inline void si_archive_real(si_archive *archive, double *value) {
  si_archive_reals(archive, value, 1);
}

static inline void si_archive_flag(si_archive *archive, bool *flag) {
  si_archive_flags(archive, flag, 1);
}

/* A whole number from 0 to `most`. A load that fails leaves it as it was. */
void si_archive_count(si_archive *archive, unsigned *count, unsigned most);

/* Any 64 bits: a running count, or the state of a random generator. */
void si_archive_bits(si_archive *archive, uint64_t *bits);

/* A setting that the state depends on. A load fails unless the stored one is the same. */
void si_archive_expect(si_archive *archive, double value);

/* For a struct that holds nothing but doubles. */
#define SI_ARCHIVE_STRUCT(archive, object)                                                         \
  si_archive_reals(archive, (double *)(object), sizeof *(object) / sizeof(double))
