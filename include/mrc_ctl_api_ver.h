/* Versions of the OCP MRC controller API, and of this library's additions to it. */
#ifndef MRC_CTL_API_VER_H
#define MRC_CTL_API_VER_H

#include "mrc_api_ver.h"

#define MRC_CTL_API_VER(major, minor, sub) MRC_API_VER(major, minor, sub)
#define MRC_CTL_API_VER_LATEST MRC_API_VER_LATEST
#define MRC_CTL_API_CURRENT_VERSION MRC_CTL_API_VER(1, 0, 1)
#define MRC_CTL_API_LAST_SUPPORTED_VERSION MRC_CTL_API_VER(0, 0, 0)

/* A program that defines an older version here must also pass it to mrc_create_context. */
#ifndef MRC_CTL_API_VER_USED
#define MRC_CTL_API_VER_USED MRC_CTL_API_CURRENT_VERSION
#endif

#define MRC_CTL_VENDOR_API_VER(major, minor, sub) MRC_API_VER(major, minor, sub)
#define MRC_CTL_VENDOR_API_VER_LATEST MRC_API_VER_LATEST
#define MRC_CTL_VENDOR_API_CURRENT_VERSION MRC_CTL_VENDOR_API_VER(1, 0, 0)
#define MRC_CTL_VENDOR_API_LAST_SUPPORTED_VERSION MRC_CTL_VENDOR_API_VER(0, 0, 0)

#ifndef MRC_CTL_VENDOR_API_VER_USED
#define MRC_CTL_VENDOR_API_VER_USED MRC_CTL_VENDOR_API_CURRENT_VERSION
#endif

#endif
