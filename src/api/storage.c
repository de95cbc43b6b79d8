/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sysident_save() and sysident_load(). The bytes are little-endian 64-bit words:
 *
 *   "sysident", modes, targets, regressors, records..., checksum
 *
 * A record is the checksum of a field's name, a length, and that many words. A reader passes over
 * names that it does not know, so fields can be added. */
#include "api/fields.h"
#include "util/checksum.h"
#include "util/fail.h"

#include <stdlib.h>

#define MAGIC UINT64_C(0x746e656469737973)

enum {
  WORD = sizeof(uint64_t)
};

static uint64_t tag_of(const char *name) {
  uint64_t tag = SI_CHECKSUM_START;
  for (; *name; name++)
    tag = si_checksum_word(tag, (unsigned char)*name);
  return tag;
}

static bool is_stored_array(const sysident_field *field) {
  return field->type == SYSIDENT_FIELD_REALS &&
         field->flags & (SYSIDENT_FIELD_START | SYSIDENT_FIELD_RESUME);
}

static void archive_header(si_archive *archive, sysident_model *model) {
  uint64_t magic = MAGIC;
  si_archive_bits(archive, &magic);
  archive->failed |= magic != MAGIC;
  si_archive_count(archive, &model->modes, SYSIDENT_MAX_MODES);
  si_archive_count(archive, &model->targets, SYSIDENT_MAX_CHANNELS);
  si_archive_count(archive, &model->regressors, SYSIDENT_MAX_LONG_REGRESSORS);
}

static void begin_record(si_archive *archive, const char *name, uint64_t words) {
  uint64_t tag = tag_of(name);
  si_archive_bits(archive, &tag);
  si_archive_bits(archive, &words);
}

static void write_reals(si_archive *archive, const char *name, const double *values, size_t count) {
  begin_record(archive, name, count);
  for (size_t i = 0; i < count; i++)
    si_archive_real(archive, &(double){values[i]});
}

static void write_all(sysident *ident, si_archive *archive) {
  const size_t state_size = sysident_state_size(ident);
  sysident_model model = *sysident_read_state(ident, NULL, 0);
  const sysident_field *field;
  archive_header(archive, &model);
  for (unsigned i = 0; (field = sysident_layout_field(i)); i++)
    write_reals(archive, field->name, &(double){sysident_field_number(field, model.layout)}, 1);
  for (unsigned i = 0; (field = sysident_model_field(i)); i++)
    if (is_stored_array(field) && *si_field_reals(field, &model))
      write_reals(archive, field->name, *si_field_reals(field, &model),
                  si_field_count(field, &model));
  begin_record(archive, "state", state_size / WORD);
  if (archive->mode == SI_ARCHIVE_SAVE)
    sysident_read_state(ident, archive->bytes + archive->used, state_size);
  archive->used += state_size;
  si_checksum_append(archive);
}

size_t sysident_save(sysident *ident, void *bytes, size_t size) {
  si_archive measure = {.mode = SI_ARCHIVE_MEASURE};
  write_all(ident, &measure);
  if (measure.used <= size)
    write_all(ident, &(si_archive){.mode = SI_ARCHIVE_SAVE, .bytes = bytes, .size = size});
  return measure.used;
}

/* An archive of the words of a record. It is empty if there is no such record. */
static si_archive find_record(si_archive records, const char *name) {
  uint64_t tag = 0, words = 0;
  for (;;) {
    si_archive_bits(&records, &tag);
    si_archive_bits(&records, &words);
    if (records.failed || words > (records.size - records.used) / WORD)
      return (si_archive){.mode = SI_ARCHIVE_LOAD};
    if (tag == tag_of(name))
      return (si_archive){
          .mode = SI_ARCHIVE_LOAD, .bytes = records.bytes + records.used, .size = words * WORD};
    records.used += words * WORD;
  }
}

/* `room` is as large as all the records. */
static void read_model(si_archive records, sysident_model *model, double *room) {
  const sysident_field *field;
  for (unsigned i = 0; (field = sysident_model_field(i)); i++) {
    si_archive record = find_record(records, field->name);
    const size_t count = si_field_count(field, model);
    if (!is_stored_array(field) || record.size != count * WORD)
      continue;
    si_archive_reals(&record, room, count);
    *si_field_reals(field, model) = room;
    room += count;
  }
  const si_archive state = find_record(records, "state");
  model->state = (sysident_bytes){state.size ? state.bytes : NULL, state.size};
}

static sysident_status check_layout(si_archive records, const sysident_layout *layout,
                                    sysident_error *error) {
  const sysident_field *field;
  for (unsigned i = 0; (field = sysident_layout_field(i)); i++) {
    si_archive record = find_record(records, field->name);
    double stored = 0;
    si_archive_real(&record, &stored);
    if (stored != sysident_field_number(field, layout))
      return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                     "The saved model was fitted with %s%s at %.0f, but here it is %.0f. Use the "
                     "layout that it was fitted with.",
                     field->type == SYSIDENT_FIELD_CHANNELS ? "the length of " : "", field->name,
                     stored, sysident_field_number(field, layout));
  }
  return SYSIDENT_OK;
}

sysident_status sysident_load(const sysident_settings *settings, const void *bytes, size_t size,
                              sysident **ident, sysident_error *error) {
  *ident = NULL;
  sysident_model model = {.mode = -1};
  si_archive records = si_checksum_open(bytes, size);
  archive_header(&records, &model);
  if (records.failed)
    return si_fail(error, SYSIDENT_ERROR_DATA,
                   "These %zu bytes are damaged, or not a saved identifier. Give all that "
                   "sysident_save() wrote, unchanged.",
                   size);
  double *room = malloc(size);
  if (!room)
    return si_fail(error, SYSIDENT_ERROR_MEMORY, "Could not allocate %zu bytes to load.", size);
  read_model(records, &model, room);
  sysident_settings started = *settings;
  started.initial_model = &model;
  started.initial_coefficients = NULL;
  sysident_status status = sysident_create(&started, ident, error);
  free(room);
  if (status == SYSIDENT_OK)
    status = check_layout(records, sysident_get_layout(*ident), error);
  if (status != SYSIDENT_OK) {
    sysident_destroy(*ident);
    *ident = NULL;
  }
  return status;
}
