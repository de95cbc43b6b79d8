/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstechowarnings.h"

#include "gstechodebug.h"

#include <math.h>

#define MISSING_TO_WARN (2 * GST_SECOND)
/* Live, the headroom has had two chances to mend it by then. */
#define REVERSED_TO_WARN (600 * GST_MSECOND)
/* In seconds. A far end may take a moment to speak, but not once the stream has ended. */
#define SILENCE_TO_WARN 3.0
#define SILENCE_TO_WARN_AT_END 0.5
/* In ms: by which the echo should lie inside the range, when the user follows the advice. */
#define SPARE 10

#define WARN(element, ...) GST_ELEMENT_WARNING(element, STREAM, FAILED, (__VA_ARGS__), (NULL))

/* TRUE the first time that the condition holds. */
static gboolean once(gboolean *done, gboolean condition) {
  const gboolean first = condition && !*done;
  *done = *done || condition;
  return first;
}

void gst_echo_warn_of_missing(GstEchoWarnings *warned, GstElement *element, GstEchoSource source,
                              GstClockTime duration, GstClockTime missing) {
  static const gchar *const advice[] = {
      [GST_ECHO_SOURCE_NONE] = "Link what the loudspeaker plays to the reference pad, or put "
                               "rlsechoprobe before its sink and give its name as probe.",
      [GST_ECHO_SOURCE_PAD] =
          "If the loudspeaker is playing, put a queue on each branch after the tee, check that the "
          "reference's timestamps follow the pipeline's clock, and raise the latency property by "
          "as much as it comes late.",
      [GST_ECHO_SOURCE_ENDED] =
          "It has ended; keep it running for as long as the loudspeaker plays.",
      [GST_ECHO_SOURCE_PROBE] =
          "If the loudspeaker is playing, check that the probe property names the rlsechoprobe "
          "before its sink. Files that do not play by the clock need the reference pad.",
  };
  const GstClockTime present = duration - MIN(missing, duration);
  warned->shortfall += missing;
  warned->shortfall = MIN(warned->shortfall - MIN(present, warned->shortfall), MISSING_TO_WARN);
  warned->of_missing = warned->of_missing && warned->shortfall > 0;
  if (once(&warned->of_missing, warned->shortfall == MISSING_TO_WARN))
    WARN(element, "The reference has been missing for %d s, so no echo is being cancelled. %s",
         (gint)(MISSING_TO_WARN / GST_SECOND), advice[source]);
}

void gst_echo_warn_of_order(GstEchoWarnings *warned, GstElement *element, gdouble delay,
                            GstClockTime duration) {
  warned->reversed = delay < 0 ? warned->reversed + duration : 0;
  if (once(&warned->of_order, warned->reversed >= REVERSED_TO_WARN))
    WARN(element,
         "The reference comes %.0f ms after its own echo, which therefore cannot be cancelled. "
         "Check that the microphone and the reference are not swapped, and take the reference from "
         "before the loudspeaker's buffers. Or delay the microphone, with sink::offset=%.0f.",
         -delay, (round(-delay) + SPARE) * GST_MSECOND);
}

void gst_echo_warn_of_status(GstEchoWarnings *warned, GstElement *element,
                             const sysident_echo_status *status, guint max_delay, gboolean ended) {
  if (once(&warned->of_silence,
           status->initial_silence >= (ended ? SILENCE_TO_WARN_AT_END : SILENCE_TO_WARN)))
    WARN(element, "The reference has been silent from the start, so no echo is being cancelled. If "
                  "the loudspeaker is playing, check that the reference is what it plays.");
  if (once(&warned->of_copy, status->identical))
    WARN(element, "The microphone and the reference are identical, so everything is cancelled. "
                  "Give the microphone to the sink pad, and only what is played as the reference.");
  if (!once(&warned->of_delay, status->distant_echo > max_delay))
    return;
  g_autofree gchar *cure =
      status->distant_echo + SPARE <= SYSIDENT_ECHO_MAX_DELAY
          ? g_strdup_printf("Set max-delay=%.0f or more", status->distant_echo + SPARE)
          : g_strdup_printf("Delay the reference, with reference::offset=%.0f",
                            round(status->distant_echo - max_delay / 2.0) * GST_MSECOND);
  WARN(element,
       "The echo comes %.0f ms after the reference, which is beyond max-delay (%u ms), so it is "
       "not cancelled. %s.",
       status->distant_echo, max_delay, cure);
}
