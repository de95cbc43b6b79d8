/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which frames of the reference belong to a run of the microphone. For the microphone's stream. */
#pragma once

#include "gstrlsechoprivate.h"

/* By how much the stored reference goes on after the run; negative if it falls short. The caller
 * holds the lock. */
GstClockTimeDiff gst_rls_echo_spare(GstRlsEcho *self, const GstEchoRun *run);

/* Cleans the run with whatever reference there is, and pushes the result. */
GstFlowReturn gst_rls_echo_cancel(GstRlsEcho *self, GstEchoRun *run);

/* The frames from `position` until the reference of a file may next be moved. A run ends there. */
gint64 gst_rls_echo_frames_to_move(gint64 position);
