/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "gstrlsechoprivate.h"

/* Call it once the pads exist. */
void gst_rls_echo_watch_pads(GstRlsEcho *self);

/* Ends the wait for the reference to be linked, or allows a new one. */
void gst_rls_echo_set_link_awaited(GstRlsEcho *self, gboolean awaited);

GstFlowReturn gst_rls_echo_sink_event_pre_queue(GstAggregator *aggregator, GstAggregatorPad *pad,
                                                GstEvent *event);
gboolean gst_rls_echo_sink_event(GstAggregator *aggregator, GstAggregatorPad *pad, GstEvent *event);
gboolean gst_rls_echo_src_event(GstAggregator *aggregator, GstEvent *event);
