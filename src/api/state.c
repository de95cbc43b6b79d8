/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/state.h"

#include "api/fields.h"
#include "util/checksum.h"

#include <string.h>

/* Raise it with any change to what the history or an engine archives, or to what that means. */
#define STATE_VERSION 11

enum {
  COUNTS = sizeof(sysident_counts) / sizeof(uint64_t)
};

static void expect_settings(const sysident *ident, si_archive *archive) {
  const sysident_switching *switching = &ident->job.switching;
  const sysident_field *field;
  si_archive_expect(archive, STATE_VERSION);
  for (unsigned i = 0; (field = sysident_layout_field(i)); i++)
    si_archive_expect(archive, sysident_field_number(field, &ident->layout));
  si_archive_expect(archive, ident->params.robust);
  si_archive_expect(archive, ident->params.prune);
  si_archive_expect(archive, ident->params.initial_covariance);
  si_archive_expect(archive, ident->class->resumes_without_history);
  si_archive_expect(archive, ident->class == &si_plant_engine);
  si_archive_expect(archive, switching->enabled);
  if (!switching->enabled)
    return;
  si_archive_expect(archive, switching->modes);
  si_archive_expect(archive, switching->modes ? 0 : switching->max_modes);
  si_archive_expect(archive, switching->selection);
}

/* A state must not overrule a user who has edited the model that it came with. */
static void expect_model(const sysident_model *model, si_archive *archive) {
  uint64_t sum = SI_CHECKSUM_START;
  const sysident_field *field;
  for (unsigned i = 0; (field = sysident_model_field(i)); i++) {
    const double *values =
        field->flags & SYSIDENT_FIELD_START ? *si_field_reals(field, model) : NULL;
    const size_t count = values ? si_field_count(field, model) : 0;
    for (size_t k = 0; k < count; k++) {
      const double value = values[k] == 0 ? 0 : values[k]; /* JSON tools drop a zero's sign */
      uint64_t bits;
      memcpy(&bits, &value, sizeof bits);
      sum = si_checksum_word(sum, bits);
    }
  }
  uint64_t stored = sum;
  si_archive_bits(archive, &stored);
  archive->failed |= stored != sum;
}

static void archive_engine(sysident *ident, si_archive *archive) {
  si_archive_count(archive, &ident->phase, SI_BLOCK - 1);
  ident->class->archive(ident->engine, archive);
  if (!ident->layout.is_complex)
    return;
  si_carrier_archive(&ident->carrier, archive);
  /* Such an engine has its taps from the model, which holds the carrier's phase. */
  if (si_archive_loads(archive) && ident->class->resumes_without_history)
    si_carrier_zero_phase(&ident->carrier, ident->phase);
}

static void archive_state(sysident *ident, const sysident_model *model, si_archive *archive) {
  expect_settings(ident, archive);
  expect_model(model, archive);
  if (archive->failed)
    return;
  if (!ident->class->resumes_without_history)
    si_history_archive(&ident->history, archive);
  for (unsigned o = 0; o < ident->job.shape->targets; o++) {
    double peak = ident->levels[o].peak;
    si_archive_real(archive, &peak);
    ident->levels[o].peak = si_greater(peak, ident->levels[o].peak);
  }
  if (si_archive_loads(archive))
    ident->engine_state_at = archive->used;
  archive_engine(ident, archive);
}

size_t si_state_size(sysident *ident) {
  if (!ident->history.started || !ident->class->archive)
    return 0;
  si_archive archive = {.mode = SI_ARCHIVE_MEASURE};
  archive_state(ident, &ident->model, &archive);
  si_checksum_append(&archive);
  return archive.used;
}

void si_state_save(sysident *ident, void *bytes, size_t size) {
  si_archive archive = {.mode = SI_ARCHIVE_SAVE, .bytes = bytes, .size = size};
  archive_state(ident, &ident->model, &archive);
  si_checksum_append(&archive);
}

/* a - b for each count, modulo 2^64. */
static sysident_counts difference(sysident_counts a, sysident_counts b) {
  uint64_t left[COUNTS], right[COUNTS];
  memcpy(left, &a, sizeof a);
  memcpy(right, &b, sizeof b);
  for (size_t i = 0; i < COUNTS; i++)
    left[i] -= right[i];
  return *(sysident_counts *)memcpy(&a, left, sizeof a);
}

static sysident_counts engine_counts(const sysident *ident) {
  sysident_counts counts = {0};
  ident->class->count(ident->engine, &counts);
  return counts;
}

sysident_counts si_state_counts(const sysident *ident) {
  return difference(engine_counts(ident), ident->inherited);
}

void si_state_keep_counts(sysident *ident, sysident_counts counts) {
  ident->inherited = difference(engine_counts(ident), counts);
}

void si_state_reset_engine(sysident *ident) {
  const sysident_model *start = &ident->start;
  ident->class->reset(ident->engine);
  if (ident->layout.is_complex)
    si_carrier_reset(&ident->carrier,
                     start->carrier_offset ? *start->carrier_offset * ident->params.period : 0,
                     start->modes > 0, ident->phase);
}

bool si_state_load(sysident *ident) {
  const sysident_model *start = &ident->start;
  si_archive archive = si_checksum_open(start->state.data, start->state.size);
  si_state_reset_engine(ident);
  archive.failed |= !ident->class->archive;
  if (!archive.failed)
    archive_state(ident, start, &archive);
  const bool loaded = !archive.failed && archive.used == archive.size;
  if (!loaded) {
    si_history_forget(&ident->history);
    ident->phase = 0;
    si_state_reset_engine(ident);
  }
  ident->inherited = engine_counts(ident);
  ident->had_whole_frame = false;
  return loaded;
}

void si_state_reload_engine(sysident *ident) {
  const sysident_bytes state = ident->job.start.state;
  const sysident_counts own = si_state_counts(ident);
  si_archive archive = si_checksum_open(state.data, state.size);
  archive.used = ident->engine_state_at;
  ident->class->reset(ident->engine);
  archive_engine(ident, &archive);
  si_state_keep_counts(ident, own);
}
