/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Channel names, such as a table's column names. They travel as a sticky custom event, which every
 * element forwards. A query tells a table from audio, with or without names. */
#pragma once

#include <gst/gst.h>

/* One UTF-8 name a channel, then NULL; "" for a channel that has none. Push it after the segment.
 */
GstEvent *gst_sysident_names_event_new(const gchar *const *names);

/* Adds the optional fields that tell of a log's time column:
 *   time-column (string)       its name, or its position such as "#0"
 *   time-is-seconds (boolean)  FALSE if its unit is unknown; times are then as the log has them
 *   sample-period (double)     the usual step between rows; absent if `period` is 0
 * The event comes again when more rows have shown the period better. */
void gst_sysident_names_event_set_time(GstEvent *event, const gchar *column, gboolean is_seconds,
                                       gdouble period);

gboolean gst_sysident_event_is_names(GstEvent *event);

/* The latest names that reached `pad`; free them with g_strfreev(). NULL if there are none, or if
 * their number is not `channels` because an element on the way mixed them. */
gchar **gst_sysident_names_get(GstPad *pad, guint channels);

/* The sample-period that came with them, or 0. */
gdouble gst_sysident_names_get_period(GstPad *pad);

/* Whether the stream at `pad` comes from a table or goes into one. There NaN marks what is missing.
 */
gboolean gst_sysident_peer_is_table(GstPad *pad);

/* An element that reads or writes tables answers this query with TRUE. */
gboolean gst_sysident_query_is_table(GstQuery *query);
