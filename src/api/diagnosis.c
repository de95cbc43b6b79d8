/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/diagnosis.h"

#include "util/fail.h"

#define NOTHING "Nothing could be learnt: "

static sysident_status explain_no_whole_frame(const sysident *ident, sysident_error *error) {
  const si_history *history = &ident->history;
  const unsigned long long frames = ident->frames, skipped = ident->skipped;
  if (frames == 0)
    return si_fail(error, SYSIDENT_ERROR_DATA, NOTHING "the stream is empty. Check its source.");
  for (const si_line *line = history->lines; line < history->lines + history->line_count; line++)
    if (!line->seen)
      return si_fail(error, SYSIDENT_ERROR_DATA,
                     NOTHING "channel %u is missing (blank, NaN or infinite) in all %llu frames. "
                             "Check its source, or leave it out.",
                     line->channel, frames);
  if (skipped > 0 && frames > history->depth)
    return si_fail(error, SYSIDENT_ERROR_DATA,
                   NOTHING "%llu of the %llu frames have a missing value, and none of the others "
                           "has all its history. Fill the gaps, or lower taps, delay or feedback.",
                   skipped, frames);
  return si_fail(error, SYSIDENT_ERROR_DATA,
                 NOTHING "the stream is too short. It has %llu frame%s, and this model needs more "
                         "than %u new ones without a break. Give it more, or lower taps, delay or "
                         "feedback.",
                 frames, frames == 1 ? "" : "s", history->depth);
}

sysident_status si_diagnose(const sysident *ident, sysident_error *error) {
  const si_history *history = &ident->history;
  if (!ident->had_whole_frame && sysident_read_counts(ident).updates == 0)
    return explain_no_whole_frame(ident, error);
  if (si_history_is_excited(history))
    return SYSIDENT_OK;
  return si_fail(error, SYSIDENT_ERROR_DATA,
                 NOTHING "the input is silent. Channel %u%s is zero in all %llu frames. Check its "
                         "source, and that input-channels names the right ones.",
                 history->lines[history->reaches[0].line].channel,
                 history->shape.run_count - history->shape.constant > 1 ? ", like the others," : "",
                 (unsigned long long)ident->frames);
}
