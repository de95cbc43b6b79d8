/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which channel, at which lag, each regressor and target is. */
#include "regressor/layout.h"

#include "util/fail.h"

typedef enum {
  UNUSED,
  STATE,
  INPUT,
  OUTPUT,
} channel_role;

static const char *const list_names[] = {
    [STATE] = "state-channels", [INPUT] = "input-channels", [OUTPUT] = "output-channels"};

static const char *plural(unsigned count) {
  return count == 1 ? "" : "s";
}

static unsigned count_signals(const sysident_layout *layout) {
  return layout->channels / sysident_layout_parts(layout);
}

/* What channel lists count. */
static const char *signal_name(const sysident_layout *layout) {
  return layout->is_complex ? "I/Q pair" : "channel";
}

static sysident_status claim(unsigned char *roles, const sysident_layout *layout,
                             sysident_channels list, channel_role role, sysident_error *error) {
  const unsigned channels = count_signals(layout);
  for (unsigned i = 0; i < list.count; i++) {
    const unsigned channel = list.index[i];
    if (channel >= channels)
      return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                     "%s names %s %u, but the stream has %u %s%s. They are numbered from "
                     "0, so the last is %u.",
                     list_names[role], signal_name(layout), channel, channels, signal_name(layout),
                     plural(channels), channels - 1);
    if (roles[channel] == role)
      return si_fail(error, SYSIDENT_ERROR_SETTINGS, "%s names channel %u twice. Name it once.",
                     list_names[role], channel);
    if (roles[channel] != UNUSED)
      return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                     "Channel %u is in both %s and %s. Give it one role; to predict a channel from "
                     "its own past, set feedback.",
                     channel, list_names[roles[channel]], list_names[role]);
    roles[channel] = role;
  }
  return SYSIDENT_OK;
}

/* Copies a list to *room, or if it is empty, the channels that have its role. */
static sysident_channels write_list(sysident_channels list, const unsigned char *roles,
                                    unsigned channels, channel_role role, unsigned **room) {
  const unsigned *start = *room;
  for (unsigned i = 0; i < list.count; i++)
    *(*room)++ = list.index[i];
  for (unsigned channel = 0; channel < channels && list.count == 0; channel++)
    if (roles[channel] == role)
      *(*room)++ = channel;
  return (sysident_channels){start, (unsigned)(*room - start)};
}

static void assign_defaults(const sysident_layout *layout, unsigned char *roles) {
  bool needs_output = layout->outputs.count == 0;
  for (unsigned channel = count_signals(layout); channel-- > 0;) {
    if (roles[channel] != UNUSED)
      continue;
    if (needs_output)
      roles[channel] = OUTPUT;
    else if (layout->inputs.count == 0)
      roles[channel] = INPUT;
    needs_output = false;
  }
}

static uint64_t count_regressors(const sysident_layout *layout) {
  return layout->states.count + (uint64_t)layout->inputs.count * layout->taps +
         (uint64_t)layout->outputs.count * layout->feedback + layout->intercept;
}

static sysident_status check_size(const sysident_layout *layout, sysident_error *error) {
  const uint64_t regressors = count_regressors(layout);
  const unsigned signals = count_signals(layout);
  if (sysident_layout_targets(layout) == 0)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "All %u %s%s are inputs, so nothing is left to model. Take the measured "
                   "one out of input-channels.",
                   signals, signal_name(layout), plural(signals));
  if (regressors == 0 && layout->inputs.count == 0)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "The stream has %u %s%s and no input, so there is nothing to regress on. "
                   "Interleave the input with the output, or set feedback to predict the signal "
                   "from its own past.",
                   signals, signal_name(layout), plural(signals));
  if (regressors == 0)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "taps is 0, so there is nothing to regress on. Set taps, feedback or "
                   "intercept.");
  if (regressors > SYSIDENT_MAX_LONG_REGRESSORS)
    return si_fail(error, SYSIDENT_ERROR_LIMIT,
                   "%u input%s with taps=%u and %u output%s with feedback=%u make %llu regressors, "
                   "and the limit is %d. Lower taps, choose fewer input-channels, or skip a dead "
                   "time with delay.",
                   layout->inputs.count, plural(layout->inputs.count), layout->taps,
                   layout->outputs.count, plural(layout->outputs.count), layout->feedback,
                   (unsigned long long)regressors, SYSIDENT_MAX_LONG_REGRESSORS);
  const bool input_waits = layout->delay >= layout->target_delay;
  const unsigned delay = input_waits ? layout->delay : layout->target_delay;
  if (delay > SYSIDENT_MAX_DELAY)
    return si_fail(error, SYSIDENT_ERROR_LIMIT,
                   "%s is %u frames, and the limit is %d. Align the signals beforehand.",
                   input_waits ? "delay" : "target-delay", delay, SYSIDENT_MAX_DELAY);
  return SYSIDENT_OK;
}

static sysident_status check_combination(const sysident_layout *layout, sysident_error *error) {
  if (layout->channels % sysident_layout_parts(layout))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "complex takes the channels in pairs of I and Q, but the stream has %u.",
                   layout->channels);
  if (layout->is_complex && (layout->states.count || layout->intercept))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "complex does not go with %s. Do without it, or leave complex unset and model I "
                   "and Q as channels of their own.",
                   layout->intercept ? "intercept" : "state-channels");
  if (layout->target_delay && (layout->states.count || layout->feedback))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "target-delay does not go with %s. Do without one of them.",
                   layout->feedback ? "feedback" : "state-channels");
  return SYSIDENT_OK;
}

sysident_status si_layout_resolve(const sysident_layout *layout, sysident_layout *resolved,
                                  unsigned *indices, sysident_error *error) {
  const unsigned channels = count_signals(layout);
  if (layout->channels == 0 || layout->channels > SYSIDENT_MAX_CHANNELS)
    return si_fail(error, layout->channels ? SYSIDENT_ERROR_LIMIT : SYSIDENT_ERROR_SETTINGS,
                   "The layout has %u channels. Give it from 1 to %d.", layout->channels,
                   SYSIDENT_MAX_CHANNELS);
  unsigned char roles[SYSIDENT_MAX_CHANNELS] = {UNUSED};
  sysident_status status = check_combination(layout, error);
  if (status == SYSIDENT_OK)
    status = claim(roles, layout, layout->states, STATE, error);
  if (status == SYSIDENT_OK)
    status = claim(roles, layout, layout->inputs, INPUT, error);
  if (status == SYSIDENT_OK)
    status = claim(roles, layout, layout->outputs, OUTPUT, error);
  if (status != SYSIDENT_OK)
    return status;
  assign_defaults(layout, roles);
  *resolved = *layout;
  resolved->states = write_list(layout->states, roles, channels, STATE, &indices);
  resolved->inputs = write_list(layout->inputs, roles, channels, INPUT, &indices);
  resolved->outputs = write_list(layout->outputs, roles, channels, OUTPUT, &indices);
  return check_size(resolved, error);
}

sysident_status sysident_layout_check(const sysident_layout *layout, unsigned *targets,
                                      sysident_error *error) {
  unsigned indices[SYSIDENT_MAX_CHANNELS];
  sysident_layout resolved = {0};
  const sysident_status status = si_layout_resolve(layout, &resolved, indices, error);
  *targets = status == SYSIDENT_OK ? sysident_layout_targets(&resolved) : 0;
  return status;
}

unsigned sysident_layout_regressors(const sysident_layout *layout) {
  return (unsigned)count_regressors(layout);
}

unsigned sysident_layout_targets(const sysident_layout *layout) {
  return layout->states.count + layout->outputs.count;
}

/* A state is known one frame after its cause, so everything else is taken one frame late. */
static unsigned state_lag(const sysident_layout *layout) {
  return layout->states.count > 0;
}

sysident_term sysident_layout_regressor(const sysident_layout *layout, unsigned index) {
  if (index < layout->states.count)
    return (sysident_term){SYSIDENT_TERM_STATE, layout->states.index[index], 1};
  index -= layout->states.count;
  if (index < layout->inputs.count * layout->taps)
    return (sysident_term){SYSIDENT_TERM_INPUT, layout->inputs.index[index / layout->taps],
                           state_lag(layout) + layout->delay + index % layout->taps};
  index -= layout->inputs.count * layout->taps;
  if (index < layout->outputs.count * layout->feedback)
    return (sysident_term){SYSIDENT_TERM_OUTPUT, layout->outputs.index[index / layout->feedback],
                           state_lag(layout) + 1 + index % layout->feedback};
  return (sysident_term){SYSIDENT_TERM_CONSTANT, 0, 0};
}

sysident_term sysident_layout_target(const sysident_layout *layout, unsigned index) {
  if (index < layout->states.count)
    return (sysident_term){SYSIDENT_TERM_STATE, layout->states.index[index], 0};
  return (sysident_term){SYSIDENT_TERM_OUTPUT, layout->outputs.index[index - layout->states.count],
                         state_lag(layout) + layout->target_delay};
}
