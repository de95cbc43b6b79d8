/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The debug category "rlsecho". */
#pragma once

#include <gst/gst.h>

GST_DEBUG_CATEGORY_EXTERN(gst_echo_debug);
#define GST_CAT_DEFAULT gst_echo_debug
