/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a server is told of who is pushing. No message ever quotes any of it. */
#ifndef BEE_PUSH_CREDENTIALS_H
#define BEE_PUSH_CREDENTIALS_H

#include "base/error.h"
#include "base/vec.h"

struct bee_credentials {
	char *login; /* USER:PASSWORD, or NULL */
	BEE_VEC(char *) headers; /* each as "Name: value" */
};

/* From @path, or if that is NULL from the environment, where COMMAND will not find them. */
int bee_credentials_read(const char *path, struct bee_error *err, struct bee_credentials *out);
void bee_credentials_free(struct bee_credentials *credentials);

#endif
