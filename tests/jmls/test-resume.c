/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A switching fit that is saved and loaded goes on exactly, and a damaged state does no harm. */
#include "expect.h"
#include "trials.h"
#include "util/checksum.h"

#include <stdlib.h>
#include <string.h>

enum {
  LENGTH = 3000, /* the window fills, and wraps round */
  WORD = sizeof(double)
};

static const struct {
  const char *name;
  plant_spec plant;
  trial_rule rule;
  unsigned max_modes;
  bool prune;
} fits[] = {
    {"Table 5", {.kind = PLANT_TABLE5, .modes = 3, .outliers = 0.05}, RULE_DEFAULT, 8, false},
    {"the paper's rule", {.kind = PLANT_TABLE5, .modes = 3}, RULE_PAPER, 8, false},
    {"ARX",
     {.kind = PLANT_ARX, .modes = 3, .dwell = 200, .outliers = 0.02, .offset = 50},
     RULE_COUNT_GIVEN,
     8,
     false},
    {"too many modes",
     {.kind = PLANT_FIR, .modes = 6, .taps = 4, .dwell = 300},
     RULE_DEFAULT,
     3,
     false},
    {"pruned", {.kind = PLANT_FIR, .modes = 3, .taps = 12, .dwell = 300}, RULE_DEFAULT, 8, true},
    {"levels",
     {.kind = PLANT_LEVELS, .modes = 4, .dwell = 400, .colour = 0.8},
     RULE_DEFAULT,
     8,
     false},
    {"mostly outliers",
     {.kind = PLANT_EQUATION28, .modes = 1, .outliers = 0.8},
     RULE_COUNT_GIVEN,
     8,
     false},
    {"clicks", {.kind = PLANT_FIR, .modes = 1, .taps = 8}, RULE_DEFAULT, 8, false},
};

/* The rests between them come to be taken out of the window. */
static void play_clicks(plant_record *data, uint64_t seed) {
  const stream s = stream_of(data);
  si_random random = {seed};
  for (size_t t = 0; t < s.length; t++) {
    *stream_at(s, t, 0) = t % 400 == 399;
    *stream_at(s, t, 1) = 0;
  }
  add_filtered(s, 0, 1, data->coefficients, data->regressors, 0, s.length);
  for (unsigned channel = 0; channel < s.channels; channel++)
    add_noise(s, channel, 0.01, 0, &random);
}

static plant_record record_for(size_t fit, uint64_t seed) {
  plant_spec plant = fits[fit].plant;
  plant.length = LENGTH;
  plant.snr = 20;
  plant_record data = make_record(&plant, seed);
  if (strcmp(fits[fit].name, "clicks") == 0)
    play_clicks(&data, seed);
  apply_rule(&data, fits[fit].rule, 1);
  data.settings.output = SYSIDENT_OUTPUT_RESIDUAL;
  data.settings.switching.max_modes = fits[fit].max_modes;
  data.settings.prune = fits[fit].prune;
  return data;
}

typedef struct {
  unsigned char *bytes; /* the caller frees them */
  size_t size;
} saved;

static saved save(sysident *ident) {
  saved file = {.size = sysident_save(ident, NULL, 0)};
  file.bytes = allocate(file.size, 1);
  sysident_save(ident, file.bytes, file.size);
  return file;
}

/* Returns the identifier that takes the place of this one. */
static sysident *save_and_load(sysident *ident, const sysident_settings *settings) {
  const saved file = save(ident);
  sysident *loaded;
  sysident_error error = {0};
  const sysident_status status = sysident_load(settings, file.bytes, file.size, &loaded, &error);
  free(file.bytes);
  if (!EXPECT(status == SYSIDENT_OK, "%s", error.message))
    return ident;
  sysident_destroy(ident);
  sysident_continue(loaded);
  return loaded;
}

static bool save_alike(sysident *one, sysident *other) {
  const saved a = save(one), b = save(other);
  const bool alike = a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
  free(a.bytes);
  free(b.bytes);
  return alike;
}

/* Cuts fall some `gap` frames apart. Searches take many frames, so most cuts fall within one. */
static void check_cuts(size_t fit, unsigned gap, si_random *random) {
  plant_record data = record_for(fit, si_random_bits(random));
  sysident *whole = create(&data.settings), *resumed = create(&data.settings);
  const size_t width = sysident_output_width(whole);
  double *expected = feed(whole, &data);
  bool exact = true;
  for (size_t t = 0, end; t < LENGTH && exact; t = end) {
    end = t + 1 + si_random_below(random, 2 * gap);
    const stream part = stream_part(stream_of(&data), t, end < LENGTH ? end : LENGTH);
    double *out = process_in_buffers(resumed, part, part.length);
    exact = EXPECT(largest_difference(out, expected + t * width, part.length * width) == 0,
                   "%s: the residual differs after the cut at frame %zu", fits[fit].name, t);
    free(out);
    resumed = save_and_load(resumed, &data.settings);
  }
  EXPECT(!exact || save_alike(whole, resumed), "%s: the final states differ", fits[fit].name);
  free(expected);
  sysident_destroy(whole);
  sysident_destroy(resumed);
  free_record(&data);
}

static void a_loaded_fit_goes_on_to_the_bit(void) {
  for (size_t fit = 0; fit < COUNT_OF(fits); fit++) {
    si_random random = {test_seed(fit)};
    check_cuts(fit, 3, &random);
    for (unsigned run = 0; run < 5; run++)
      check_cuts(fit, 40, &random);
  }
}

static size_t state_size_with_room_for(unsigned max_modes) {
  si_random random = {test_seed(0)};
  double *response = random_response(64, &random);
  const stream s = fir_stream(100, response, 64, 0.1, &random);
  sysident_settings settings = settings_for(2, 64);
  settings.switching = (sysident_switching){.enabled = true, .max_modes = max_modes};
  sysident *ident = create(&settings);
  learn(ident, s);
  const size_t size = sysident_state_size(ident);
  sysident_destroy(ident);
  free(s.frames);
  free(response);
  return size;
}

static void a_state_holds_only_what_is_in_use(void) {
  const size_t two = state_size_with_room_for(2),
               most = state_size_with_room_for(SYSIDENT_MAX_MODES);
  note("one mode of 64 taps after 100 frames: %zu bytes, or %zu with room for all modes", two,
       most);
  EXPECT(two < 150000, "the empty part of the window is stored");
  EXPECT(most - two < 10000, "the estimators without a mode are stored");
}

/* Changes one word, mostly a whole number such as an index, a count or a flag. Then mends the
 * checksum, which would otherwise refuse the state. */
static void damage(double *words, size_t size, si_random *random) {
  const double values[] = {0,    1,  2,          3,     7,      8,      39,       63,
                           1000, -1, UINT32_MAX, 1e300, -1e300, 1e-310, INFINITY, NAN};
  size_t at;
  do
    at = si_random_below(random, size / WORD - 1);
  while (words[at] != floor(words[at]) && si_random_below(random, 50) > 0);
  words[at] = values[si_random_below(random, COUNT_OF(values))];
  si_checksum_append(&(si_archive){
      .mode = SI_ARCHIVE_SAVE, .bytes = (unsigned char *)words, .size = size, .used = size - WORD});
}

static bool labels_in_range(sysident *ident, stream s, unsigned capacity) {
  const sysident_model *model = sysident_read_model(ident);
  bool in_range = model->modes <= capacity && model->mode >= -1 && model->mode < (int)model->modes;
  double *labels = process_in_buffers(ident, s, s.length);
  for (size_t t = 0; t < s.length; t++)
    in_range &= labels[t] >= -1 && labels[t] < capacity;
  free(labels);
  return in_range;
}

/* The sanitizers see most of what could go wrong. Early cuts keep the window from being nearly all
 * of the state. */
static void check_damage(size_t fit, si_random *random) {
  plant_record data = record_for(fit, si_random_bits(random));
  data.settings.output = SYSIDENT_OUTPUT_MODE;
  const size_t cut = 10 + si_random_below(random, 200);
  sysident *ident = create(&data.settings);
  learn(ident, stream_part(stream_of(&data), 0, cut));
  const size_t size = sysident_state_size(ident);
  double *words = allocate(size, 1);
  for (unsigned trial = 0; trial < 10; trial++) {
    data.settings.initial_model = sysident_read_state(ident, words, size);
    damage(words, size, random);
    sysident *loaded = create(&data.settings);
    sysident_continue(loaded);
    EXPECT(
        labels_in_range(loaded, stream_part(stream_of(&data), cut, cut + 40), fits[fit].max_modes),
        "%s: a label is out of range", fits[fit].name);
    sysident_destroy(loaded);
  }
  free(words);
  sysident_destroy(ident);
  free_record(&data);
}

static void a_damaged_state_leads_nowhere_out_of_bounds(void) {
  for (unsigned run = 0; run < test_runs(210); run++)
    check_damage(run % COUNT_OF(fits), &(si_random){test_seed(run)});
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(a_loaded_fit_goes_on_to_the_bit),
      TEST_CASE(a_state_holds_only_what_is_in_use),
      TEST_CASE(a_damaged_state_leads_nowhere_out_of_bounds),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
