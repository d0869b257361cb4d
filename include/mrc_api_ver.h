/* Versions of the OCP MRC application API, and of this library's additions to it. */
#ifndef MRC_API_VER_H
#define MRC_API_VER_H

#define MRC_API_VER(major, minor, sub) (((major) << 24) | ((minor) << 16) | (sub))
#define MRC_API_VER_LATEST 0xFFFFFFFFU
#define MRC_API_CURRENT_VERSION MRC_API_VER(1, 0, 1)
#define MRC_API_LAST_SUPPORTED_VERSION MRC_API_VER(0, 0, 0)

/* A program may define this as the version that it was written for. */
#ifndef MRC_API_VER_USED
#define MRC_API_VER_USED MRC_API_CURRENT_VERSION
#endif

#define MRC_VENDOR_API_VER(major, minor, sub) MRC_API_VER(major, minor, sub)
#define MRC_VENDOR_API_VER_LATEST 0xFFFFFFFFU
#define MRC_VENDOR_API_CURRENT_VERSION MRC_VENDOR_API_VER(1, 0, 0)
#define MRC_VENDOR_API_LAST_SUPPORTED_VERSION MRC_VENDOR_API_VER(0, 0, 0)

#ifndef MRC_VENDOR_API_VER_USED
#define MRC_VENDOR_API_VER_USED MRC_VENDOR_API_CURRENT_VERSION
#endif

#endif
