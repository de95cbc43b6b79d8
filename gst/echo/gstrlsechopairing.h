/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "gstrlsechoprivate.h"

void gst_rls_echo_reset_pairing(GstRlsEcho *self);
GstFlowReturn gst_rls_echo_aggregate(GstAggregator *aggregator, gboolean timeout);
GstClockTime gst_rls_echo_get_next_time(GstAggregator *aggregator);
