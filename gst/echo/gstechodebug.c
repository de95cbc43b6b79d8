/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstechodebug.h"

GST_DEBUG_CATEGORY(gst_echo_debug);
