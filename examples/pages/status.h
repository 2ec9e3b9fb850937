/* The exit statuses, besides those that pdftoppm passes up. A failure's code is its status, so the
 * page that fails first decides it. The numbers are those of <sysexits.h>. */
#ifndef PAGES_STATUS_H
#define PAGES_STATUS_H

#include "common/status.h"

enum { STATUS_NOT_A_PDF = 65, STATUS_NO_POPPLER = 69, STATUS_NO_IMAGE = 70 };

#endif
