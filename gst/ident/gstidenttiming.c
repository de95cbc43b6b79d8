/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstidenttiming.h"

/* Containers round timestamps to a millisecond, and live sources stamp with a little jitter. A lost
 * buffer must still count as a jump, so the allowance is also held to half the previous one. */
#define MAX_JITTER (5 * GST_MSECOND)

/* Long enough that a slow start or a passing stall is not taken for overload. */
#define LOAD_WINDOW_SECONDS 0.5

GstClockTime gst_ident_timeline_now(const GstIdentTimeline *timeline,
                                    const GstSysidentStream *stream) {
  return timeline->anchor + gst_sysident_stream_time(stream, timeline->frames);
}

gboolean gst_ident_timeline_anchor(GstIdentTimeline *timeline, const GstSysidentStream *stream,
                                   GstClockTime timestamp) {
  const GstClockTime elapsed = gst_sysident_stream_time(stream, timeline->frames);
  const GstClockTime expected = timeline->anchor + elapsed;
  const GstClockTime half_frame = GST_SECOND / 2 / stream->rate;
  const GstClockTime allowance = MAX(half_frame, MIN(elapsed / 2, MAX_JITTER));
  const gboolean jumped =
      timeline->anchored && MAX(timestamp, expected) - MIN(timestamp, expected) > allowance;
  *timeline = (GstIdentTimeline){.anchored = TRUE, .anchor = timestamp};
  return jumped;
}

gdouble gst_ident_load_add(GstIdentLoadMeter *meter, gdouble busy_seconds, gdouble stream_seconds) {
  meter->busy += busy_seconds;
  meter->stream += stream_seconds;
  if (meter->stream == 0 || MAX(meter->busy, meter->stream) < LOAD_WINDOW_SECONDS)
    return 0;
  const gdouble load = meter->busy / meter->stream;
  *meter = (GstIdentLoadMeter){0};
  return load;
}
