/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "gstrlsechoprivate.h"

GstFlowReturn gst_rls_echo_microphone_chain(GstPad *pad, GstObject *parent, GstBuffer *buffer);
GstFlowReturn gst_rls_echo_reference_chain(GstPad *pad, GstObject *parent, GstBuffer *buffer);
void gst_rls_echo_start_reference(GstRlsEcho *self);
void gst_rls_echo_take_played(GstElement *element, GstBuffer *buffer, const GstEchoPlayed *played);
void gst_rls_echo_correct_played(GstElement *element, gint64 gap);

/* Cleans the microphone's runs that have their reference, or all of them. If the stream has ended,
 * its EOS follows the last. */
GstFlowReturn gst_rls_echo_clean(GstRlsEcho *self, gboolean all);

/* From the reference's thread: cleans the runs that the microphone's thread has left to it. */
GstFlowReturn gst_rls_echo_resume(GstRlsEcho *self);
